package quickjs

import (
	"context"
	"errors"
	"slices"

	"github.com/rung/rung/wasm/engine"
	"github.com/tetratelabs/wazero"
	wazeroapi "github.com/tetratelabs/wazero/api"
)

// hooks are the engine's imports from "env". All their parameters and results are 32 bits wide.
var hooks = []struct {
	name            string
	params, results int
	call            func(v *vm, a arguments) handle
}{
	{"host_call", 5, 1, callFunction},
	{"host_promise_rejection", 3, 0, trackRejection},
	{"host_get_timezone_offset", 2, 1, timeZoneOffset},
	{"host_interrupt", 0, 1, func(*vm, arguments) handle { return 0 }},
	{"host_module_normalize", 2, 1, loadModule},
	{"host_module_load", 2, 1, loadModule},
}

// maxArguments is the most that any hook or host function takes.
const maxArguments = 5

type arguments [maxArguments]handle

func (interpreter) Link(ctx context.Context, runtime wazero.Runtime, _ *engine.Instance) error {
	i32s := func(n int) []wazeroapi.ValueType {
		return slices.Repeat([]wazeroapi.ValueType{wazeroapi.ValueTypeI32}, n)
	}
	builder := runtime.NewHostModuleBuilder("env")
	for _, hook := range hooks {
		call := func(ctx context.Context, stack []uint64) {
			var a arguments
			for i := range hook.params {
				a[i] = handle(stack[i])
			}
			if result := hook.call(ctx.Value(vmKey{}).(*vm), a); hook.results > 0 {
				stack[0] = uint64(result)
			}
		}
		builder.NewFunctionBuilder().WithGoFunction(wazeroapi.GoFunc(call), i32s(hook.params), i32s(hook.results)).Export(hook.name)
	}
	_, err := builder.Instantiate(ctx)
	return err
}

var errCall = errors.New("the engine called a host function wrongly")

func callFunction(v *vm, a arguments) handle {
	f, count, list := functions[string(v.memory(a[0], a[1]))], a[3], a[4]
	if f.call == nil || count < f.params {
		panic(errCall)
	}
	var args arguments
	for i := range f.params {
		args[i] = v.word(list + 4*i)
	}
	return f.call(v, args)
}

func timeZoneOffset(v *vm, _ arguments) handle {
	if zone := v.program.Env["TZ"]; zone != "" && zone != "UTC" {
		need("time zones")
	}
	return 0
}

// loadModule is reached only by an import() that Prepare didn't see, such as one inside eval.
func loadModule(*vm, arguments) handle {
	need("Node's module loader")
	return 0
}
