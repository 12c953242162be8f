package wasm

import (
	"context"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/wasm/engine"
)

// lookAgain is how often a rung on the stock engine looks for a tuned one that `rung setup` has built.
const lookAgain = 15 * time.Second

// serving returns the interpreter that new workers of an engine run.
func (t *Tier) serving(name string) engine.Cache {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.caches[name]
}

func (t *Tier) serve(name string, cache engine.Cache) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.caches[name] = cache
}

// start starts a worker of an engine, on the interpreter that serves as it.
func (t *Tier) start(name string) (*process, error) {
	if name == moduleEngine {
		return startProcess(name, t.options.CacheDir)
	}
	return t.startOn(name, t.serving(name))
}

func (t *Tier) startOn(name string, cache engine.Cache) (*process, error) {
	p, err := startProcess(cache.Name(), t.options.CacheDir)
	if err == nil {
		p.engine, p.runtime = name, cache.Runtime()
	}
	return p, err
}

// startWorker starts a worker, first rebuilding the cache if it has been emptied or damaged.
// The stock Python engine, which is quick to get, then serves for a tuned one that is gone.
func (t *Tier) startWorker(ctx context.Context, name string) (*process, error) {
	p, err := t.start(name)
	if err != nil && name != moduleEngine {
		if cache, fault := t.options.prepareBest(ctx, name, silent); fault == nil {
			t.serve(name, cache)
			p, err = t.start(name)
		}
	}
	if err != nil {
		t.options.Log.Error("a Wasm worker didn't start", "error", err)
		return nil, api.Errorf(api.CodeTierUnavailable, "the wasm rung can't start a worker; the server's log has the cause, and `rung doctor` the cure")
	}
	return p, nil
}

// tune moves Python to the tuned engine once there is one. It tries to build one at most once.
func (t *Tier) tune(ctx context.Context) {
	tuned, log := t.options.tuned(), t.options.Log.With("tier", api.Wasm)
	mayBuild := t.options.Python == Auto && tuned.Source().Check() == nil
	for {
		if t.serving(pythonEngine).Name() != tuned.Name() && (mayBuild || tuned.Installed()) {
			mayBuild = false
			err := t.adopt(ctx, tuned, func(step string) { log.Info("preparing the tuned Python engine", "step", step) })
			switch {
			case ctx.Err() != nil:
				return
			case err == nil:
				log.Info("the tuned Python engine serves", "runtime", tuned.Runtime())
			default:
				log.Warn("Python stays on the stock engine; `rung setup` tries again", "error", err)
				if tuned.Installed() {
					return // It would fail in the same way.
				}
			}
		}
		select {
		case <-time.After(lookAgain):
		case <-ctx.Done():
			return
		}
	}
}

// adopt prepares a Python engine, and gives it all later runs once one of its workers has started.
func (t *Tier) adopt(ctx context.Context, cache engine.Cache, progress func(string)) error {
	if err := t.options.prepare(ctx, cache, progress); err != nil {
		return err
	}
	p, err := t.startOn(pythonEngine, cache)
	if err == nil {
		t.serve(pythonEngine, cache)
		t.pool.supersede(p)
	}
	return err
}
