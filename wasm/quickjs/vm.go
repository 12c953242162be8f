package quickjs

import (
	"context"
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/rung/rung/tiers"
	"github.com/rung/rung/wasm/engine"
)

// handle is an address in the engine's memory, most often of a value on its heap.
type handle uint32

// vm is the host's state for one run. Its methods panic when the engine fails,
// which unwinds the guest too, and try turns that back into an error.
type vm struct {
	ctx     context.Context
	in      *engine.Instance
	program *tiers.Program
	ending  engine.Ending

	// calling names the exports that are being called.
	calling []string
	// scratch is where the engine leaves second results.
	scratch    handle
	rejections rejections
}

type vmKey struct{}

func newVM(ctx context.Context, in *engine.Instance, program *tiers.Program) *vm {
	v := &vm{in: in, program: program, calling: make([]string, 0, 8)}
	v.ctx = context.WithValue(ctx, vmKey{}, v)
	return v
}

func (v *vm) try(work func()) (err error) {
	defer func() {
		if r := recover(); r != nil {
			var ok bool
			if err, ok = r.(error); !ok {
				panic(r)
			}
		}
	}()
	work()
	return nil
}

func (v *vm) callRaw(name string, args ...uint64) uint64 {
	// wazero keeps one native stack for each export, which a nested call would overwrite.
	if slices.Contains(v.calling, name) {
		need("Node, since the program re-entered the Wasm engine")
	}
	v.calling = append(v.calling, name)
	result, err := v.in.Call(v.ctx, name, args...)
	v.calling = v.calling[:len(v.calling)-1]
	if err != nil {
		panic(err)
	}
	return result
}

// call calls an export whose parameters and result are all 32 bits wide.
func (v *vm) call(name string, args ...handle) handle {
	wide := make([]uint64, len(args))
	for i, arg := range args {
		wide[i] = uint64(arg)
	}
	return handle(v.callRaw(name, wide...))
}

var errAddress = errors.New("the engine gave an address outside its memory")

// memory is a view, which the next call into the engine may change.
func (v *vm) memory(at, size handle) []byte {
	view, ok := v.in.Module.Memory().Read(uint32(at), uint32(size))
	if !ok {
		panic(errAddress)
	}
	return view
}

func (v *vm) word(at handle) handle { return handle(binary.LittleEndian.Uint32(v.memory(at, 4))) }

func (v *vm) out() handle {
	if v.scratch == 0 {
		v.scratch = v.put(make([]byte, 16))
	}
	return v.scratch
}

// put copies bytes to the engine's heap, with a NUL after them. The caller frees them.
func (v *vm) put(p []byte) handle {
	size := handle(min(len(p), math.MaxInt32) + 1)
	at := v.call("malloc", size)
	if at == 0 {
		need("more memory than the Wasm engine can address")
	}
	view := v.memory(at, size)
	view[copy(view[:size-1], p)] = 0
	return at
}

// newFrom makes a value with an export that takes an address and a length.
func (v *vm) newFrom(export string, p []byte) handle {
	at := v.put(p)
	value := v.call(export, at, handle(len(p)))
	v.call("free", at)
	return value
}

func (v *vm) newString(p []byte) handle { return v.newFrom("qjs_new_string", p) }
func (v *vm) newBytes(p []byte) handle  { return v.newFrom("qjs_new_uint8_array", p) }
func (v *vm) undefined() handle         { return v.call("qjs_get_undefined") }
func (v *vm) failed(value handle) bool  { return v.call("qjs_is_exception", value) != 0 }

func (v *vm) newNumber(n float64) handle {
	return handle(v.callRaw("qjs_new_number", math.Float64bits(n)))
}

func (v *vm) number(value handle) float64 {
	return math.Float64frombits(v.callRaw("qjs_get_float64", uint64(value)))
}

// view lends the content of a Uint8Array, or of a string as UTF-8.
func (v *vm) view(value handle, use func([]byte)) {
	out := v.out()
	if v.call("qjs_is_string", value) != 0 {
		at := v.call("qjs_get_string_len", value, out)
		if at == 0 {
			need("more memory than the Wasm engine can address")
		}
		use(wellFormed(v.memory(at, v.word(out))))
		v.call("qjs_free_cstring", at)
		return
	}
	buffer := v.call("qjs_get_typed_array_buffer", value, out, out+4, out+8)
	if v.failed(buffer) {
		need("Node's own error for a value that is neither text nor bytes")
	}
	use(v.memory(v.call("qjs_get_array_buffer", buffer, out+8)+v.word(out), v.word(out+4)))
	v.call("qjs_free_value", buffer)
}

func (v *vm) text(value handle) (s string) {
	v.view(value, func(p []byte) { s = string(p) })
	return s
}

// evaluate runs a script. Its result may be an exception.
func (v *vm) evaluate(source, path string) handle {
	code, name := v.put([]byte(source)), v.put([]byte(path))
	value := v.call("qjs_eval", code, handle(len(source)), name, 0)
	v.call("free", code)
	v.call("free", name)
	return value
}

// apply calls a function once or twice in a run, and so frees nothing.
func (v *vm) apply(function handle, args ...handle) handle {
	var list []byte
	for _, arg := range args {
		list = binary.LittleEndian.AppendUint32(list, uint32(arg))
	}
	return v.call("qjs_call", function, function, handle(len(args)), v.put(list))
}
