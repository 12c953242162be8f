package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/internal/cachedir"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/wasm/linear"
	"github.com/rung/rung/wasm/rewrite"
	"github.com/rung/rung/wasm/wasi"
)

// format changes whenever this package's files do.
const format = "2"

// Cache is where one interpreter's three entries are.
type Cache struct {
	// source holds the pinned module, code its rewritten and compiled form, and snapshot its booted memory.
	source, code, snapshot string
	interpreter            Interpreter
}

// state is the part of a snapshot outside linear memory.
type state struct {
	StackPointer, StackFloor, StackBytes uint64
	Addresses                            []uint64
}

// InCache locates an interpreter's entries under the cache folder.
func InCache(dir string, interpreter Interpreter) Cache {
	d := interpreter.Describe()
	entry := func(kind string, key ...string) string {
		return filepath.Join(dir, "wasm", d.Name+"-"+kind+"-"+cachedir.Key(append(key, d.Module.SHA256)...))
	}
	return Cache{
		source:      entry("source"),
		code:        entry("code", format, rewrite.Version, fmt.Sprint(d.Maths), compiler()),
		snapshot:    entry("snapshot", format, rewrite.Version, d.Fingerprint),
		interpreter: interpreter,
	}
}

// Verify says why Load would fail or mislead, if it would.
func (c Cache) Verify() error {
	return errors.Join(cachedir.Verify(c.code), cachedir.Verify(c.snapshot))
}

// Fetched reports whether Build can do without npm.
func (c Cache) Fetched() bool {
	_, err := cachedir.Find(c.source)
	return err == nil
}

// Build makes whichever entries are absent or damaged.
func (c Cache) Build(ctx context.Context) error {
	source, err := cachedir.Obtain(ctx, c.source, func(tmp string) error {
		module, err := c.interpreter.Describe().Module.Fetch(ctx)
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(tmp, moduleFile), module, 0o444)
	})
	if err != nil {
		return err
	}
	original, err := os.ReadFile(filepath.Join(source, moduleFile))
	if err != nil {
		return err
	}
	delegated, err := rewrite.Delegate(original, c.interpreter.Describe().Maths)
	if err != nil {
		return err
	}
	module, data, err := rewrite.Instrument(delegated)
	if err == nil {
		module, err = rewrite.MergeChecks(module)
	}
	if err != nil {
		return err
	}
	if err := cachedir.Ensure(ctx, c.code, func(tmp string) error { return saveCode(ctx, tmp, module) }); err != nil {
		return err
	}
	return cachedir.Ensure(ctx, c.snapshot, func(tmp string) error { return c.boot(ctx, data, tmp) })
}

// loadCode returns an Instance that has its code, and no Module yet.
func (c Cache) loadCode(ctx context.Context, host wasi.Host) (*Instance, error) {
	module, err := os.ReadFile(filepath.Join(c.code, moduleFile))
	if err != nil {
		return nil, err
	}
	in := &Instance{System: &wasi.System{Host: host, Interpreted: true}, interpreter: c.interpreter}
	if in.runtime, err = newRuntime(ctx, c.code); err != nil {
		return nil, err
	}
	if err := errors.Join(in.System.Link(ctx, in.runtime), c.interpreter.Link(ctx, in.runtime, in)); err != nil {
		return nil, err
	}
	if in.compiled, err = in.runtime.CompileModule(ctx, module); err != nil {
		return nil, err
	}
	return in, shareCode(c.code)
}

func (c Cache) boot(ctx context.Context, data []rewrite.Segment, dir string) error {
	host := &bootHost{}
	in, err := c.loadCode(ctx, host)
	if err != nil {
		return err
	}
	if err := errors.Join(in.instantiate(ctx), in.System.Start("", &tiers.Program{}, 16<<20)); err != nil {
		return err
	}
	for _, segment := range data {
		in.Module.Memory().Write(segment.Offset, segment.Data)
	}
	if err := c.interpreter.Boot(ctx, in); err != nil {
		if end, ok := errors.AsType[*wasi.End](err); ok {
			err = fmt.Errorf("it ended with %+v", *end)
		}
		return fmt.Errorf("starting %s: %w\n%s", c.interpreter.Describe().Runtime, err, host.output)
	}
	in.state.StackPointer, in.state.StackFloor = in.global(rewrite.StackPointer).Get(), in.global(rewrite.StackFloor).Get()
	in.state.Addresses = in.Addresses
	saved, err := json.Marshal(in.state)
	if err != nil {
		return err
	}
	memory, _ := in.Module.Memory().Read(0, in.Module.Memory().Size())
	return errors.Join(os.WriteFile(filepath.Join(dir, "state.json"), saved, 0o444), linear.Save(filepath.Join(dir, "memory"), memory))
}

// Load returns an instance that is ready to run. It opens no file afterwards.
func (c Cache) Load(ctx context.Context, host wasi.Host) (*Instance, error) {
	in, err := c.loadCode(ctx, host)
	if err != nil {
		return nil, err
	}
	saved, err := os.ReadFile(filepath.Join(c.snapshot, "state.json"))
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(saved, &in.state); err != nil {
		return nil, err
	}
	in.Addresses = in.state.Addresses
	if in.snapshot, err = linear.Open(filepath.Join(c.snapshot, "memory")); err != nil {
		return nil, err
	}
	return in, in.instantiate(ctx)
}

// bootHost keeps what an interpreter prints as it starts, for the error if it fails.
type bootHost struct{ output []byte }

func (h *bootHost) Write(_ int, p []byte) { h.output = append(h.output, p...) }
func (h *bootHost) Result(api.Bundle)     {}
func (h *bootHost) Sleep(time.Duration)   {}
func (h *bootHost) Tick()                 {}
