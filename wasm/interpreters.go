package wasm

import (
	"context"
	"fmt"

	"github.com/rung/rung/internal/child"
	"github.com/rung/rung/wasm/cpython"
	"github.com/rung/rung/wasm/engine"
	"github.com/rung/rung/wasm/quickjs"
)

// PythonEngine says which CPython serves. The zero value is Auto, except that it builds none.
type PythonEngine string

// The choices.
const (
	// Auto serves on the stock engine until the tuned one is there, and builds that where the host can.
	Auto  PythonEngine = "auto"
	Stock PythonEngine = "stock"
	Tuned PythonEngine = "tuned"
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (e *PythonEngine) UnmarshalText(text []byte) error {
	if *e = PythonEngine(text); *e != Auto && *e != Stock && *e != Tuned {
		return fmt.Errorf("%q isn't an engine; say auto, stock or tuned", text)
	}
	return nil
}

// The pool's names for its kinds of worker. Python's may run either engine.
const (
	pythonEngine     = "python"
	javascriptEngine = "javascript"
	// moduleEngine is the engine of the workers that run callers' own modules.
	moduleEngine = "module"
)

// interpreterEngines have a spare worker each.
var interpreterEngines = []string{pythonEngine, javascriptEngine}

func interpreters() []engine.Interpreter {
	return []engine.Interpreter{cpython.Stock(), cpython.Tuned(), quickjs.New()}
}

func (o Options) tuned() engine.Cache { return engine.InCache(o.CacheDir, cpython.Tuned()) }

// candidates lists what may serve as one of interpreterEngines, the best first.
func (o Options) candidates(name string) []engine.Cache {
	if name == javascriptEngine {
		return []engine.Cache{engine.InCache(o.CacheDir, quickjs.New())}
	}
	stock, tuned := engine.InCache(o.CacheDir, cpython.Stock()), o.tuned()
	switch {
	case o.Python == Tuned:
		return []engine.Cache{tuned}
	case o.Python == Stock || !tuned.Installed():
		return []engine.Cache{stock}
	}
	return []engine.Cache{tuned, stock}
}

// prepareBest prepares the first of the candidates that can be, and returns it.
func (o Options) prepareBest(ctx context.Context, name string, progress func(string)) (_ engine.Cache, err error) {
	for _, cache := range o.candidates(name) {
		if err != nil {
			o.Log.Warn("an engine is passed over", "error", err)
		}
		if err = o.prepare(ctx, cache, progress); err == nil || ctx.Err() != nil {
			return cache, err
		}
	}
	return engine.Cache{}, err
}

// prepare installs, compiles and snapshots an engine, as far as the cache lacks it.
func (o Options) prepare(ctx context.Context, cache engine.Cache, progress func(string)) error {
	if cache.Verify() == nil {
		return nil
	}
	progress("installing and compiling " + cache.Runtime())
	_, err := cache.Install(ctx, progress)
	if err == nil {
		// Compiling takes hundreds of MiB, which a child gives back in full.
		err = child.Run(child.Self(ctx, builderName, cache.Name(), o.CacheDir))
	}
	if err != nil {
		return fmt.Errorf("preparing %s: %w", cache.Runtime(), err)
	}
	return nil
}
