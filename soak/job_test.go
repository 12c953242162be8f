package soak

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/client"
	"github.com/rung/rung/tiers/tiertest"
)

// hang is how long a request may take. It is above its timeouts together.
const hang = 3 * tiertest.Patience

// job is what one client does: one request, or a few that belong together. All that it sends and gets carries its marker.
type job struct {
	*soak
	marker string
	random *rand.Rand
	tier   api.Tier
	key    string
	// via takes its requests. If that is nil, each goes to either node.
	via          *node
	queueTimeout time.Duration
}

// excused is a documented error that something explains. Any other error of a job is a finding.
type excused string

func (e excused) Error() string { return string(e) }

// newJob is only for the goroutine that deals the jobs, so that a seed gives the same ones.
func (s *soak) newJob(tier api.Tier) *job {
	s.serial++
	random := rand.New(rand.NewPCG(*seed, uint64(s.serial)))
	return &job{
		soak: s, marker: marker(s.serial), random: random, tier: tier,
		key: s.keys[random.IntN(len(s.keys))], queueTimeout: tiertest.Patience,
	}
}

func (j *job) limits(own api.Limits) api.Limits {
	return own.Or(api.Limits{TimeoutMS: tiertest.Patience.Milliseconds(), QueueTimeoutMS: j.queueTimeout.Milliseconds()})
}

// send makes one request with a key, and judges its error. It fills in the rest of c.
func (j *job) send(c *call, key string, request func(context.Context, *client.Client) error) error {
	l := cmp.Or(j.via, j.nodes()[j.random.IntN(2)]).life.Load()
	if l.dead.Load() {
		l = j.steady.life.Load()
	}
	if c.tiers == nil {
		c.tiers = []api.Tier{j.tier}
	}
	ctx, cancel := context.WithTimeout(j.t.Context(), hang)
	defer cancel()
	c.via, c.queueTimeout, c.sent = l.name, j.queueTimeout, time.Now()
	err := request(ctx, l.client(key))
	c.ended = time.Now()
	if err == nil {
		return nil
	}
	return j.judge(*c, err)
}

// judge turns a request's error into an excuse or a finding.
func (j *job) judge(c call, err error) error {
	if wrong := foreign(j.marker, err.Error()); wrong != nil {
		return wrong
	}
	c.crowd = j.record.crowd()
	name, wrong := j.record.wave().excuse(c, err)
	if wrong != nil {
		return wrong
	}
	return excused(name)
}

// order is a run, and how to ask for it.
type order struct {
	request api.RunRequest
	want    want
	// unpinned leaves the rung to the server, among want.tiers.
	unpinned, streamed bool
	// begun is called as a stream's output comes. If it gives true, the client leaves.
	begun func(node string) (leave bool)
	// call says what else the judge should know.
	call call
}

var errLeft = errors.New("the client left")

// run has a program run, and judges all that comes back.
func (j *job) run(o order) error {
	var options []client.RunOption
	if !o.unpinned {
		o.want.tiers, options = []api.Tier{j.tier}, append(options, client.Pin(j.tier))
	}
	o.request.Limits, o.call.tiers, o.call.inSession = j.limits(o.request.Limits), o.want.tiers, o.request.Session != ""
	if o.unpinned {
		o.call.tiers = ladder
	}
	var reply *api.RunReply
	var shown strings.Builder
	var node string
	err := j.send(&o.call, j.key, func(ctx context.Context, c *client.Client) (err error) {
		if !o.streamed {
			reply, err = c.Run(ctx, o.request, options...)
			return err
		}
		reply, err = c.Stream(ctx, o.request, func(event api.Event) error {
			switch event.Kind {
			case api.EventRoute:
				node = event.Route.Route.Node
			case api.EventStdout:
				if shown.WriteString(event.Text); o.begun != nil && o.begun(node) {
					return errLeft
				}
			}
			return nil
		}, options...)
		if errors.Is(err, errLeft) {
			return nil
		}
		return err
	})
	if o.streamed {
		err = cmp.Or(foreign(j.marker, shown.String()), o.want.checkEvents(shown.String(), reply), err)
	}
	if err != nil || reply == nil {
		return err
	}
	return j.check(o.call, o.want, reply)
}

// check judges a reply.
func (j *job) check(c call, w want, reply *api.RunReply) error {
	switch err := foreign(j.marker, reply); {
	case err != nil:
		return err
	case !reply.StateLost:
		return w.check(reply)
	case !c.inSession || w.endless && reply.Status != api.StatusError:
		return fmt.Errorf("it tells of a loss wrongly: %s", describe(reply))
	}
	return cmp.Or[error](j.record.wave().checkLoss(c, reply), errStateLost)
}

const errStateLost = excused("state_lost")
