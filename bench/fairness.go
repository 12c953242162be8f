package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/rung/rung/api"
)

// queueDepth is small only so that the queue empties soon after the last sample.
const queueDepth = 48

// startsAtOnce is how many sandboxes a pool starts side by side, which turns its rate into the time of one.
var startsAtOnce = max(2, runtime.GOMAXPROCS(0))

// fairness times one tenant's occasional run while another, with no quota, keeps gVisor's queue full.
func (b *bench) fairness(ctx context.Context) error {
	s, err := b.serve(ctx, "gvisor", fmt.Sprint("RUNG_QUEUE_DEPTH=", queueDepth))
	if err != nil {
		return err
	}
	defer s.stop()
	status, err := s.ready(ctx, api.GVisor)
	if err != nil {
		return err
	}
	key, err := s.singleTenant(ctx, "light")
	if err != nil {
		return err
	}

	var heavy throughput
	var done atomic.Bool
	flooded := make(chan error, 1)
	go func() {
		flooded <- heavy.while(ctx, func() bool { return !done.Load() }, status.Slots+queueDepth+4, s.insist)
		done.Store(true)
	}()
	var waits, refills samples
	for n, end := sized(b, 40, 4), time.Now().Add(5*time.Minute); len(waits) < n && err == nil && !done.Load(); {
		if time.Now().After(end) {
			err = errors.New("the queue didn't stay full")
			break
		}
		// The pause lets the pool drain at first, and is no multiple of a refill.
		if err = s.pause(ctx, 330*time.Millisecond); err == nil {
			status, err = s.status(ctx, api.GVisor)
		}
		if err == nil && status.Queued >= queueDepth-2 && status.RefillPerSecond > 0 {
			refills = append(refills, time.Duration(float64(time.Second)*float64(startsAtOnce)/status.RefillPerSecond))
			err = s.queueing(key, &waits)
		}
	}
	done.Store(true)
	if err = errors.Join(err, <-flooded); err != nil {
		return err
	}
	wait, refill := waits.percentile(50), refills.percentile(50)
	b.report.add(
		row{"A light tenant's wait, p50", millis(wait), millis(refill), "at most one refill", wait <= refill},
		row{name: "The same, p95", got: millis(waits.percentile(95)), baseline: millis(refill)},
	)
	b.report.note("%d runs, each behind %d of another tenant's; the refill is the server's own figure under that load", len(waits), queueDepth)
	return nil
}

func (s *server) singleTenant(ctx context.Context, name string) (key string, err error) {
	if _, err := s.admin.CreateTenant(ctx, api.TenantRequest{Name: name, Tenancy: api.TenancySingle}); err != nil {
		return "", err
	}
	made, err := s.admin.CreateKey(ctx, name, api.KeyRequest{})
	if err != nil {
		return "", err
	}
	return made.Key, nil
}

// insist runs a program on gVisor, and takes a full queue as a reason to come straight back.
func (s *server) insist() error {
	err := s.run(s.key, sum(python), api.GVisor)
	if api.CodeOf(err) == api.CodeOverloaded {
		time.Sleep(50 * time.Millisecond)
		return nil
	}
	return err
}

// queueing runs a program on gVisor, and adds how long it waited for its sandbox.
func (s *server) queueing(key string, waits *samples) error {
	p := sum(python)
	return s.post(key, p, api.GVisor, func(body []byte) error {
		var reply api.RunReply
		err := errors.Join(p.check(body, api.GVisor), json.Unmarshal(body, &reply))
		*waits = append(*waits, time.Duration(reply.Usage.QueueMS*float64(time.Millisecond)))
		return err
	})
}
