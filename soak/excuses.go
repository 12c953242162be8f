package soak

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rung/rung/api"
)

// target is what a kill hits: a rung's sandboxes, by the rung's name, or one of these.
type target string

const (
	redisTarget target = "redis"
	nodeTarget  target = "node"
	// queueDepth is that of every rung in the soak.
	queueDepth = 256
)

// kill is one fault.
type kill struct {
	target target
	// names are those of the node, or of the gVisor sandboxes.
	names []string
	// began is before the signal. over is when the processes had gone, or Redis or the node was back. It is zero until then.
	began, over time.Time
}

// call is what the judge knows of one request.
type call struct {
	// via names the node that it was sent to, and tiers are the rungs that it may use.
	via         string
	tiers       []api.Tier
	sent, ended time.Time
	// queueTimeout is its own or its session's, and crowd the most runs that its wave has had in flight.
	queueTimeout time.Duration
	crowd        int
	// inSession and download say what it is. stored is true if it needs a recent write to Redis, and rationed if its tenant has a tight quota.
	inSession, download, stored, rationed bool
}

// wave is the kills since the service was last whole and idle.
type wave []kill

// before reports whether one of the targets had been hit when the call ended.
func (w wave) before(c call, targets ...target) bool {
	return slices.ContainsFunc(w, func(k kill) bool { return slices.Contains(targets, k.target) && k.began.Before(c.ended) })
}

// during reports whether a target was hit, or still down, while the call was in flight. name is "" for any.
func (w wave) during(c call, t target, name string) bool {
	return slices.ContainsFunc(w, func(k kill) bool {
		return k.target == t && (name == "" || slices.Contains(k.names, name)) && k.began.Before(c.ended) && (k.over.IsZero() || c.sent.Before(k.over))
	})
}

func (c call) rungs() (targets []target) {
	for _, tier := range c.tiers {
		targets = append(targets, target(tier))
	}
	return targets
}

var (
	nodeDied    = regexp.MustCompile(`node (\S+) died or stopped answering`)
	sandboxDied = regexp.MustCompile(`the (\w+) sandbox died before its program had ended.*?(rung-\w+-\d+)?$`)
)

// excuse names the documented error that a call ended with, or says that nothing explains it.
func (w wave) excuse(c call, err error) (name string, _ error) {
	refusal, ok := errors.AsType[*api.Error](err)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return "", fmt.Errorf("it hung: %w", err)
	case ok && w.explains(c, refusal):
		return string(refusal.Code), nil
	case !ok && (w.during(c, nodeTarget, c.via) || c.download && w.before(c, append(c.rungs(), nodeTarget)...)):
		return "connection cut", nil
	}
	return "", fmt.Errorf("nothing explains this from %s, after %v: %w", c.via, c.ended.Sub(c.sent).Round(time.Millisecond), err)
}

func (w wave) explains(c call, refusal *api.Error) bool {
	switch refusal.Code {
	case api.CodeOverloaded:
		// A hand-off rounds the time that is left.
		return c.crowd > queueDepth || c.queueTimeout > 0 && c.ended.Sub(c.sent) >= c.queueTimeout*9/10-time.Millisecond
	case api.CodeQuotaExceeded:
		return c.rationed
	case api.CodeTierUnavailable:
		return w.before(c, append(c.rungs(), nodeTarget)...)
	case api.CodeSessionUnavailable:
		return c.inSession && w.during(c, nodeTarget, "")
	case api.CodeStoreUnavailable, api.CodeUnauthorized:
		return c.stored && w.before(c, redisTarget)
	case api.CodeNotFound:
		return c.stored && w.before(c, redisTarget) || c.download && w.before(c, append(c.rungs(), nodeTarget)...)
	case api.CodeInternal:
		if named := nodeDied.FindStringSubmatch(refusal.Message); named != nil {
			return w.during(c, nodeTarget, named[1])
		}
		named := sandboxDied.FindStringSubmatch(refusal.Message)
		if named == nil || !slices.Contains(c.tiers, api.Tier(named[1])) {
			return false
		}
		if api.Tier(named[1]) == api.GVisor {
			return named[2] != "" && slices.ContainsFunc(w, func(k kill) bool { return slices.Contains(k.names, named[2]) && k.began.Before(c.ended) })
		}
		return w.during(c, target(named[1]), "")
	}
	return false
}

// checkLoss wants a session's note of lost state to name a cause that there was.
func (w wave) checkLoss(c call, r *api.RunReply) error {
	says := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(r.StateNote, part) })
	}
	rung, node := w.before(c, c.rungs()...), w.before(c, nodeTarget)
	switch {
	case r.Status != api.StatusOK && r.Status != api.StatusError:
	case says("the server stopped without saving"):
		if node {
			return nil
		}
	case says("sandbox died", "lost while it was being saved"):
		if rung {
			return nil
		}
	case says("can't be resumed"):
		// A saved state is given up once its sandbox has failed to start twice.
		if len(slices.DeleteFunc(slices.Clone(w), func(k kill) bool { return !wave{k}.before(c, c.rungs()...) })) > 1 {
			return nil
		}
	case says("may be lost") && !says("out of memory", "the interpreter") && (rung || node):
		return nil
	}
	return errors.New("no kill explains its loss: " + describe(r))
}
