// Package metrics counts runs, for Prometheus and for the dashboard's charts.
package metrics

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rung/rung/api"
)

// Options configure a Recorder.
type Options struct {
	Node    string
	Version string
	// Redis makes Stats cover every node. It may be nil, and stays the caller's to close.
	Redis redis.UniversalClient
	// Log may be nil.
	Log *slog.Logger
}

// Recorder counts one node's runs. It is safe for concurrent use.
type Recorder struct {
	node, version string
	// instance tells this process's counts from those of an earlier one by the same name.
	instance string
	redis    redis.UniversalClient
	log      *slog.Logger
	now      func() time.Time
	counters *counters

	stop    context.CancelFunc
	sharing sync.WaitGroup
	// cutOff is true while Redis doesn't answer.
	cutOff atomic.Bool

	mu    sync.Mutex
	rings []*ring
}

// New makes a Recorder, which the caller must Close.
func New(o Options) *Recorder { return newRecorder(o, time.Now) }

func newRecorder(o Options, now func() time.Time) *Recorder {
	r := &Recorder{
		node: o.Node, version: cmp.Or(o.Version, "unknown"), instance: rand.Text(), redis: o.Redis,
		log: cmp.Or(o.Log, slog.New(slog.DiscardHandler)), now: now, counters: newCounters(),
		rings: []*ring{newRing("5m", 2, 150), newRing("1h", 30, 120), newRing("24h", 600, 144)},
	}
	ctx, stop := context.WithCancel(context.Background())
	r.stop = stop
	if r.redis != nil {
		r.sharing.Go(func() { r.share(ctx) })
	}
	return r
}

// Observe counts a run that ended or was refused, and the denials in any record.
// It touches only memory, and keeps nothing of the record.
func (r *Recorder) Observe(record *api.AuditRecord) {
	for _, denial := range record.Denied {
		r.counters.denials.Add(float64(max(denial.Count, 1)))
	}
	if record.Kind == api.AuditAdmin || record.Kind == api.AuditSession {
		return
	}
	e := eventOf(record)
	r.counters.add(e, record)
	second := r.now().Unix()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, ring := range r.rings {
		ring.at(second).add(e)
	}
}

// Close gives Redis the last counts, if it answers.
func (r *Recorder) Close() error {
	r.stop()
	r.sharing.Wait()
	return nil
}
