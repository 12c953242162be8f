// Package wasm is the lowest rung: real CPython and QuickJS, and callers' own
// WASI modules, on wazero in confined worker processes that each serve one tenant.
package wasm

import (
	"cmp"
	"context"
	"log/slog"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/internal/cachedir"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/warmpool"
	"github.com/rung/rung/wasm/engine"
)

// engines has an entry for each language.
var engines = map[string]string{
	api.Python: pythonEngine, api.JavaScript: javascriptEngine, api.TypeScript: javascriptEngine, api.WASIModule: moduleEngine,
}

// Options configures the rung. Zero values take defaults.
type Options struct {
	CacheDir string
	Python   PythonEngine
	// Slots is how many runs go at once: by default 8 for each core, as some only sleep.
	Slots int
	// QueueDepth is how many more may wait: by default 1,024.
	QueueDepth int
	// MaxWorkers bounds the processes, idle ones included: by default Slots
	// and 16 more. It is raised to leave room for Slots and the spares.
	MaxWorkers int
	Log        *slog.Logger
}

func (o Options) complete() (_ Options, err error) {
	o.Slots = cmp.Or(o.Slots, 8*runtime.GOMAXPROCS(0))
	o.QueueDepth = cmp.Or(o.QueueDepth, 1024)
	o.MaxWorkers = max(cmp.Or(o.MaxWorkers, o.Slots+16), o.Slots+o.spareSlots()+len(interpreterEngines))
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	if o.CacheDir == "" {
		o.CacheDir, err = cachedir.Default()
	} else {
		o.CacheDir, err = filepath.Abs(o.CacheDir)
	}
	return o, err
}

// spareSlots keep one tenant's sleeping runs from shutting the others out.
func (o Options) spareSlots() int { return o.Slots / 4 }

// Tier implements tiers.Tier.
type Tier struct {
	options Options
	queue   *warmpool.Queue
	pool    *pool
	stop    context.CancelFunc

	mu sync.Mutex
	// caches holds what serves as each of interpreterEngines.
	caches map[string]engine.Cache
}

// New sets the rung up, and returns it once a worker of each engine has started.
func New(ctx context.Context, options Options, progress func(string)) (*Tier, error) {
	options, err := options.complete()
	if err != nil {
		return nil, err
	}
	if progress == nil {
		progress = silent
	}
	caches, err := options.prepareAll(ctx, progress)
	if err != nil {
		return nil, err
	}
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	t := &Tier{
		options: options, stop: stop, caches: caches,
		queue: warmpool.NewQueue(api.Wasm, options.Slots, options.QueueDepth).WithSpares(options.spareSlots()),
	}
	reserve := map[string]int{}
	for _, name := range interpreterEngines {
		reserve[name] = 1
	}
	t.pool = newPool(options.MaxWorkers, reserve, func(engine string) (*process, error) { return t.startWorker(life, engine) })
	if err := t.pool.fill(t.start); err != nil {
		_ = t.Close()
		return nil, err
	}
	t.pool.tasks.Go(func() { t.tend(life) })
	if options.Python != Stock && options.Python != Tuned {
		t.pool.tasks.Go(func() { t.tune(life) })
	}
	return t, nil
}

func (t *Tier) tend(ctx context.Context) {
	ticker := time.NewTicker(idleTimeout / 8)
	defer ticker.Stop()
	for {
		select {
		case now := <-ticker.C:
			t.pool.tend(now.Add(-idleTimeout))
		case <-ctx.Done():
			return
		}
	}
}

// Name implements tiers.Tier.
func (t *Tier) Name() api.Tier { return api.Wasm }

// Status implements tiers.Tier.
func (t *Tier) Status() tiers.Status {
	busy, queued := t.queue.Load()
	return tiers.Status{TierStatus: api.TierStatus{Available: true, Warm: t.pool.ready(), Busy: busy, Queued: queued, Slots: t.options.Slots, Backend: "wazero"}}
}

// Acquire implements tiers.Tier.
func (t *Tier) Acquire(ctx context.Context, spec tiers.Spec) (tiers.Sandbox, error) {
	name, ok := engines[spec.Language]
	if !ok {
		return nil, api.Errorf(api.CodeTierUnsuitable, "the wasm rung can't run %q", spec.Language)
	}
	deadline := time.Now().Add(spec.Limits.QueueTimeout())
	if err := t.queue.Enter(ctx, spec.Tenant, spec.Limits.QueueTimeout()); err != nil {
		return nil, err
	}
	s := &sandbox{tier: t, key: groupKey{tenant: spec.Tenant, engine: name}, limits: spec.Limits}
	if name == moduleEngine {
		s.grace, s.info.Runtime = moduleGrace, "WASI preview 1"
		return s, nil // Its worker depends on the module, which only Exec brings.
	}
	s.grace = interpreterGrace
	if err := s.takeWorker(ctx, deadline); err != nil {
		s.Release()
		return nil, err
	}
	return s, nil
}

// Close implements tiers.Tier.
func (t *Tier) Close() error {
	t.stop()
	t.pool.close()
	return nil
}
