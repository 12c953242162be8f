package wasm

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/rung/rung/wasm/engine"
	"github.com/rung/rung/wasm/worker"
)

// The names that this executable is started under, each followed by an engine's name and the cache folder.
const (
	workerName  = "rung-wasm-worker"
	builderName = "rung-wasm-builder"
)

// ServeIfWorker never returns if this process was started as one of the rung's
// own. A program that uses the rung must call it first, in main or TestMain.
func ServeIfWorker() {
	if len(os.Args) != 3 || os.Args[0] != workerName && os.Args[0] != builderName {
		return
	}
	if err := serve(context.Background(), os.Args[0], os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func serve(ctx context.Context, role, name, cacheDir string) error {
	for _, interpreter := range interpreters() {
		switch {
		case interpreter.Describe().Name != name:
		case role == builderName:
			return engine.InCache(cacheDir, interpreter).Build(ctx)
		default:
			return worker.ServeInterpreter(ctx, engine.InCache(cacheDir, interpreter))
		}
	}
	return worker.ServeModule(ctx)
}

// Setup installs, compiles and snapshots each engine that the cache lacks. It
// is safe to repeat and to interrupt. progress may be nil.
func Setup(ctx context.Context, options Options, progress func(string)) error {
	options, err := options.complete()
	if err != nil {
		return err
	}
	if progress == nil {
		progress = silent
	}
	caches, err := options.prepareAll(ctx, progress)
	tuned := options.tuned()
	if err != nil || options.Python != Auto || caches[pythonEngine].Name() == tuned.Name() {
		return err
	}
	if err = tuned.Source().Check(); err == nil {
		err = options.prepare(ctx, tuned, progress)
	}
	if err != nil && ctx.Err() == nil {
		progress("Python stays on the stock engine: " + err.Error())
	}
	return ctx.Err()
}

func silent(string) {}

// prepareAll returns what serves as each of interpreterEngines.
func (o Options) prepareAll(ctx context.Context, progress func(string)) (_ map[string]engine.Cache, err error) {
	caches := map[string]engine.Cache{}
	for _, name := range interpreterEngines {
		if caches[name], err = o.prepareBest(ctx, name, progress); err != nil {
			return nil, err
		}
	}
	return caches, nil
}

// Python is the engine that a server would run Python on.
type Python struct {
	// Engine is Stock or Tuned.
	Engine  PythonEngine
	Runtime string
	// Why says what keeps it on Stock.
	Why string
}

// Check says why the rung isn't ready, and what mends it. It installs nothing.
func Check(options Options) (Python, error) {
	options, err := options.complete()
	if err != nil {
		return Python{}, err
	}
	python, err := options.check(pythonEngine)
	if err == nil {
		_, err = options.check(javascriptEngine)
	}
	if err != nil {
		return Python{}, err
	}
	found, tuned := Python{Engine: Stock, Runtime: python.Runtime()}, options.tuned()
	switch lack := tuned.Source().Check(); {
	case python.Name() == tuned.Name():
		found.Engine = Tuned
	case options.Python == Stock:
		found.Why = "RUNG_PYTHON_ENGINE asks for it"
	case lack != nil && !tuned.Installed():
		found.Why = "this host can't build the tuned one: " + lack.Error()
	default:
		found.Why = "the tuned one isn't ready; `rung setup` or a running server prepares it"
	}
	return found, nil
}

// check returns the best of an engine's candidates that is ready.
func (o Options) check(name string) (_ engine.Cache, err error) {
	candidates := o.candidates(name)
	if i := slices.IndexFunc(candidates, func(c engine.Cache) bool { return c.Verify() == nil }); i >= 0 {
		p, err := startProcess(candidates[i].Name(), o.CacheDir)
		if err == nil {
			p.kill()
		}
		return candidates[i], err
	}
	best := candidates[0]
	if err = best.Source().Check(); err == nil || best.Installed() {
		err = fmt.Errorf("%s isn't installed, or is damaged; run `rung setup`", best.Runtime())
	}
	return best, err
}

// Sources installs every engine's source, building the tuned one if need be, and returns their folders. It compiles nothing.
func Sources(ctx context.Context, options Options, progress func(string)) (folders []string, err error) {
	if options, err = options.complete(); err != nil {
		return nil, err
	}
	for _, interpreter := range interpreters() {
		folder, err := engine.InCache(options.CacheDir, interpreter).Install(ctx, progress)
		if err != nil {
			return nil, err
		}
		folders = append(folders, folder)
	}
	return folders, nil
}

// Installed returns Tuned if that engine is in the cache, and else Stock. Neither would have to be built.
func Installed(options Options) PythonEngine {
	if options, err := options.complete(); err == nil && options.tuned().Installed() {
		return Tuned
	}
	return Stock
}
