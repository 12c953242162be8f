package engine

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/wasm/linear"
	"github.com/rung/rung/wasm/rewrite"
	"github.com/rung/rung/wasm/wasi"
	"github.com/tetratelabs/wazero"
	wazeroapi "github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
)

const (
	pageSize = rewrite.PageSize
	// addressable is as far as an interpreter may grow. Beyond 2 GiB, C's signed sizes go wrong.
	addressable = 2 << 30
)

// Instance is an interpreter and its state. It lasts as long as the process,
// while its Module is replaced whenever a reset can't restore it.
type Instance struct {
	Module wazeroapi.Module
	System *wasi.System
	// Addresses are what Boot wants Run to know, such as where its entry point is.
	Addresses []uint64

	interpreter Interpreter
	runtime     wazero.Runtime
	compiled    wazero.CompiledModule
	snapshot    *linear.Snapshot
	state       state
	memory      *linear.Memory
	functions   map[string]wazeroapi.Function
	// spoilt is set by a run that didn't return in the ordinary way.
	spoilt bool
}

// Function returns what find does, which is called once for each Module.
func (in *Instance) Function(key string, find func() wazeroapi.Function) wazeroapi.Function {
	if in.functions[key] == nil {
		in.functions[key] = find()
	}
	return in.functions[key]
}

// Call calls an export and returns its first result, if it has one. A host
// function may use it too, for any export that isn't already being called.
func (in *Instance) Call(ctx context.Context, name string, args ...uint64) (uint64, error) {
	f := in.Function(name, func() wazeroapi.Function { return in.Module.ExportedFunction(name) })
	if f == nil {
		return 0, fmt.Errorf("the engine doesn't export %s", name)
	}
	results, err := f.Call(ctx, args...)
	if len(results) == 0 {
		return 0, err
	}
	return results[0], err
}

// MoveStack gives later calls a new stack of this size at the end of memory.
// It is for Boot, between calls, once the engine's allocator has started.
func (in *Instance) MoveStack(size uint32) error {
	// A function that calls no other uses the stack without moving its pointer, so the page that was
	// spare stays below it. The new last page is spare in its turn.
	pages, ok := in.Module.Memory().Grow(size/pageSize + 1)
	if !ok {
		return errors.New("there is no room for the stack")
	}
	in.state.StackBytes = uint64(size)
	in.global(rewrite.StackFloor).Set(uint64(pages) * pageSize)
	in.global(rewrite.StackPointer).Set(uint64(in.Module.Memory().Size()) - pageSize)
	return nil
}

func (in *Instance) global(name string) wazeroapi.MutableGlobal {
	return in.Module.ExportedGlobal(name).(wazeroapi.MutableGlobal)
}

// instantiate makes a Module on the snapshot, or on empty memory while there is none.
func (in *Instance) instantiate(ctx context.Context) (err error) {
	if in.memory, err = linear.New(in.snapshot); err != nil {
		return err
	}
	in.functions, in.spoilt = map[string]wazeroapi.Function{}, false
	config := wazero.NewModuleConfig().WithName("").WithStartFunctions()
	in.Module, err = in.runtime.InstantiateModule(experimental.WithMemoryAllocator(ctx, in.memory), in.compiled, config)
	if err != nil || in.snapshot == nil {
		return err
	}
	memory := in.Module.Memory()
	if _, ok := memory.Grow((uint32(in.snapshot.Size()) - memory.Size()) / pageSize); !ok {
		return errors.New("the snapshot doesn't fit the engine")
	}
	in.global(rewrite.StackPointer).Set(in.state.StackPointer)
	in.global(rewrite.StackFloor).Set(in.state.StackFloor)
	return nil
}

// Run runs a program, whose surroundings in.System already holds. Its error is
// a *wasi.End. Reset must follow before the next.
func (in *Instance) Run(ctx context.Context, program *tiers.Program, memoryBytes uint64) (Ending, error) {
	in.memory.Limit = min(in.snapshot.Size()+memoryBytes, addressable)
	in.memory.Exceeded = func() {
		if in.memory.Limit == addressable {
			wasi.Abort(wasi.End{Need: "more than 2 GiB of memory"})
		}
		wasi.Abort(wasi.End{Killed: api.StatusMemoryLimit})
	}
	ending, err := in.interpreter.Run(ctx, in, program)
	if err == nil {
		return ending, nil
	}
	in.spoilt = true
	if end, ok := errors.AsType[*wasi.End](err); ok {
		return Ending{}, end
	}
	cause, _, _ := strings.Cut(err.Error(), "\n")
	return Ending{}, &wasi.End{Need: "a native interpreter, since the Wasm one trapped (" + cause + ")"}
}

// MemoryBytes is the size of the interpreter's memory, less its stack, which is mostly untouched.
func (in *Instance) MemoryBytes() uint64 { return in.memory.Size() - in.state.StackBytes }

// Reset makes the instance as the snapshot was. After an error it is unusable.
func (in *Instance) Reset(ctx context.Context) error {
	if !in.spoilt && in.memory.Size() == in.snapshot.Size() {
		in.global(rewrite.StackPointer).Set(in.state.StackPointer)
		return in.memory.Reset()
	}
	err := in.Module.Close(ctx)
	in.memory.Free()
	return errors.Join(err, in.instantiate(ctx))
}
