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

// Cache is where one interpreter's three entries are: its source, that
// module's rewritten and compiled code, and a snapshot of its booted memory.
type Cache struct {
	dir, source string
	interpreter Interpreter
	description Description
}

// state is the part of a snapshot outside linear memory.
type state struct {
	StackPointer, StackFloor, StackBytes uint64
	Addresses                            []uint64
}

// InCache locates an interpreter's entries under the cache folder.
func InCache(dir string, interpreter Interpreter) Cache {
	c := Cache{dir: dir, interpreter: interpreter, description: interpreter.Describe()}
	c.source = c.entry("source", c.description.Source.Key())
	return c
}

func (c Cache) entry(kind string, key ...string) string {
	return filepath.Join(c.dir, "wasm", c.Name()+"-"+kind+"-"+cachedir.Key(key...))
}

// entries are the three folders.
type entries struct{ source, code, snapshot string }

// locate finds the source, which may have come with this program. The other
// entries go by its content, since two builds of one recipe can differ.
func (c Cache) locate() (entries, error) {
	source, err := cachedir.Find(c.source)
	d, content := c.description, cachedir.Digest(source)
	return entries{
		source:   source,
		code:     c.entry("code", format, rewrite.Version, fmt.Sprint(d.Maths, d.NamedMaths), compiler(), content),
		snapshot: c.entry("snapshot", format, rewrite.Version, d.Fingerprint, content),
	}, err
}

// Name is the interpreter's.
func (c Cache) Name() string { return c.description.Name }

// Source is the interpreter's.
func (c Cache) Source() Source { return c.description.Source }

// Verify says why Load would fail or mislead, if it would.
func (c Cache) Verify() error {
	at, err := c.locate()
	return errors.Join(err, cachedir.Verify(at.code), cachedir.Verify(at.snapshot))
}

// Build makes whichever entries are absent or damaged, once the source is installed.
func (c Cache) Build(ctx context.Context) error {
	at, err := c.locate()
	if err != nil {
		return err
	}
	original, err := os.ReadFile(filepath.Join(at.source, moduleFile))
	if err != nil {
		return err
	}
	delegated, err := rewrite.Delegate(original, c.description.Maths, c.description.NamedMaths)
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
	if err := cachedir.Ensure(ctx, at.code, func(tmp string) error { return saveCode(ctx, tmp, module) }); err != nil {
		return err
	}
	return cachedir.Ensure(ctx, at.snapshot, func(tmp string) error { return c.boot(ctx, at, data, tmp) })
}

// loadCode returns an Instance that has its code, and no Module yet.
func (c Cache) loadCode(ctx context.Context, at entries, host wasi.Host) (*Instance, error) {
	module, err := os.ReadFile(filepath.Join(at.code, moduleFile))
	if err != nil {
		return nil, err
	}
	in := &Instance{System: &wasi.System{Host: host, Interpreted: true}, interpreter: c.interpreter}
	if in.System.Library, err = mapLibrary(at.source); err != nil {
		return nil, err
	}
	if in.runtime, err = newRuntime(ctx, at.code); err != nil {
		return nil, err
	}
	if err := errors.Join(in.System.Link(ctx, in.runtime), c.interpreter.Link(ctx, in.runtime, in)); err != nil {
		return nil, err
	}
	if in.compiled, err = in.runtime.CompileModule(ctx, module); err != nil {
		return nil, err
	}
	return in, shareCode(at.code)
}

func (c Cache) boot(ctx context.Context, at entries, data []rewrite.Segment, dir string) error {
	host := &bootHost{}
	in, err := c.loadCode(ctx, at, host)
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
		return fmt.Errorf("starting %s: %w\n%s", c.Runtime(), err, host.output)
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
	at, err := c.locate()
	if err != nil {
		return nil, err
	}
	in, err := c.loadCode(ctx, at, host)
	if err != nil {
		return nil, err
	}
	saved, err := os.ReadFile(filepath.Join(at.snapshot, "state.json"))
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(saved, &in.state); err != nil {
		return nil, err
	}
	in.Addresses = in.state.Addresses
	if in.snapshot, err = linear.Open(filepath.Join(at.snapshot, "memory")); err != nil {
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
