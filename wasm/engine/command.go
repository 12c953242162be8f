package engine

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/wasm/linear"
	"github.com/rung/rung/wasm/wasi"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental"
)

// trapExitCode is what a shell reports of a program that aborts.
const trapExitCode = 134

// Command runs a caller's own WASI command module: compiled once, and
// instantiated for each run. Only killing the process stops one that spins.
type Command struct {
	system   *wasi.System
	runtime  wazero.Runtime
	compiled wazero.CompiledModule
	peak     uint64
}

// NewCommand returns a Command that has no module yet.
func NewCommand(ctx context.Context, system *wasi.System) (*Command, error) {
	// Without its last page, a memory's size fits the 32 bits that wazero reports it in.
	config := wazero.NewRuntimeConfig().WithDebugInfoEnabled(false).WithMemoryLimitPages(linear.Max/pageSize - 1)
	c := &Command{system: system, runtime: wazero.NewRuntimeWithConfig(ctx, config)}
	return c, system.Link(ctx, c.runtime)
}

func (c *Command) compile(ctx context.Context, module []byte) error {
	compiled, err := c.runtime.CompileModule(ctx, module)
	if err != nil {
		return fmt.Errorf("not a valid WebAssembly module: %w", err)
	}
	start := compiled.ExportedFunctions()["_start"]
	if start == nil || len(start.ParamTypes()) > 0 || compiled.ExportedMemories()["memory"] == nil {
		return errors.New("not a WASI command: it must export _start and memory")
	}
	for _, f := range compiled.ImportedFunctions() {
		from, name, _ := f.Import()
		if offered := c.runtime.Module(from); offered == nil || offered.ExportedFunctionDefinitions()[name] == nil {
			return fmt.Errorf("the module imports %q from %q, and only WASI preview 1 is offered", name, from)
		}
	}
	c.compiled = compiled
	return nil
}

// Run runs the module, which the first program's code must be. Its error is a
// *wasi.End, or says why the module is invalid.
func (c *Command) Run(ctx context.Context, program *tiers.Program, memoryBytes uint64) (Ending, error) {
	if c.compiled == nil {
		if err := c.compile(ctx, append([]byte(nil), program.Code...)); err != nil {
			return Ending{}, err
		}
	}
	outOfMemory := wasi.End{Killed: api.StatusMemoryLimit}
	if uint64(c.compiled.ExportedMemories()["memory"].Min())*pageSize > memoryBytes {
		return Ending{}, &outOfMemory
	}
	memory, err := linear.New(nil)
	if err != nil {
		return Ending{}, &outOfMemory
	}
	defer memory.Free()
	memory.Limit, memory.Exceeded = memoryBytes, func() { wasi.Abort(outOfMemory) }

	config := wazero.NewModuleConfig().WithName("").WithStartFunctions()
	module, err := c.runtime.InstantiateModule(experimental.WithMemoryAllocator(ctx, memory), c.compiled, config)
	if err == nil {
		_, err = module.ExportedFunction("_start").Call(ctx)
		_ = module.Close(ctx)
	}
	c.peak = memory.Size()
	if _, ended := errors.AsType[*wasi.End](err); ended || err == nil {
		return Ending{}, err
	}
	cause, _, _ := strings.Cut(err.Error(), "\n")
	if module == nil {
		return Ending{}, errors.New("the module can't be instantiated: " + cause)
	}
	trace := err.Error() + "\n"
	return Ending{ExitCode: trapExitCode, Exception: &api.Exception{Name: "Trap", Message: cause, Traceback: trace}}, c.print(trace)
}

// print writes to the program's stderr from outside the guest, where nothing else would catch an Abort.
func (c *Command) print(text string) (err error) {
	defer func() {
		if end := recover(); end != nil {
			err = end.(*wasi.End)
		}
	}()
	c.system.Host.Write(2, []byte(text))
	return nil
}

// MemoryBytes is the size that the last run's memory reached.
func (c *Command) MemoryBytes() uint64 { return c.peak }

// Reset has nothing to do, as each run has its own instance.
func (c *Command) Reset(context.Context) error { return nil }
