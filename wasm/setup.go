package wasm

import (
	"context"
	"fmt"
	"os"
	"os/exec"

	"github.com/rung/rung/internal/child"
	"github.com/rung/rung/wasm/engine"
	"github.com/rung/rung/wasm/npm"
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

// self runs this executable, even if an upgrade has since replaced its file.
func self(ctx context.Context, role, name, cacheDir string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/proc/self/exe", name, cacheDir)
	cmd.Args[0] = role
	return cmd
}

// Setup installs, compiles and snapshots each engine that the cache lacks. It
// is safe to repeat and to interrupt. progress may be nil.
func Setup(ctx context.Context, options Options, progress func(string)) error {
	options, err := options.complete()
	if err != nil {
		return err
	}
	for _, interpreter := range interpreters() {
		if engine.InCache(options.CacheDir, interpreter).Verify() == nil {
			continue
		}
		d := interpreter.Describe()
		if progress != nil {
			progress("installing and compiling " + d.Runtime)
		}
		// Compiling takes hundreds of MiB, which a child gives back in full.
		if err := child.Run(self(ctx, builderName, d.Name, options.CacheDir)); err != nil {
			return fmt.Errorf("preparing %s: %w", d.Runtime, err)
		}
	}
	return nil
}

// Check says why the rung isn't ready, and what mends it. It installs nothing.
func Check(options Options) error {
	options, err := options.complete()
	if err != nil {
		return err
	}
	for _, interpreter := range interpreters() {
		d, cache := interpreter.Describe(), engine.InCache(options.CacheDir, interpreter)
		if cache.Verify() != nil {
			if err := npm.Check(); err != nil && !cache.Fetched() {
				return err
			}
			return fmt.Errorf("%s isn't installed, or is damaged; run `rung setup`", d.Runtime)
		}
		p, err := startProcess(d.Name, options.CacheDir)
		if err != nil {
			return err
		}
		p.kill()
	}
	return nil
}
