package quickjs

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/rung/rung/guest/javascript"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/wasm/engine"
)

// bootRevision changes whenever this file would make a different snapshot.
const bootRevision = "2"

const (
	// stackBytes holds somewhat fewer calls than Node's stack. QuickJS's own
	// check is off, so that running out is a trap, which no program can catch.
	stackBytes = 2 << 20
	// heapSlack is free heap in the snapshot. A run that needs more costs a new instance.
	heapSlack = 4 << 20
	// firstCollection is how much a run allocates before the cycle collector, which writes to every object, first runs.
	firstCollection = 2 << 20
	// arenaBlockBytes is the largest block that QuickJS takes from its own arenas, of which each size has some.
	arenaBlockBytes = 512
	// contextBytes is no less than the size of a JSContext.
	contextBytes = 1024
)

func (interpreter) Boot(ctx context.Context, in *engine.Instance) error {
	v := newVM(ctx, in, &tiers.Program{})
	err := v.try(func() {
		v.call("_initialize")
		if v.call("qjs_init") != 0 {
			panic(errors.New("the runtime wasn't made"))
		}
		v.call("qjs_set_max_stack_size", 0)
		v.call("qjs_set_promise_rejection_handler", 1)
		v.call("qjs_set_module_loader", 1)
		in.Addresses = []uint64{entryAddress: uint64(v.loadPrelude()), randomAddress: uint64(v.findRandomState())}
		v.call("qjs_run_gc")
		v.settleHeap()
		v.call("qjs_set_gc_threshold", v.call("qjs_get_allocated_size")+firstCollection)
	})
	if err != nil {
		return err
	}
	return in.MoveStack(stackBytes)
}

// must panics with the pending exception, if value stands for one.
func (v *vm) must(value handle) handle {
	if v.failed(value) {
		thrown := v.call("qjs_get_exception")
		field := func(name string) string { return v.text(v.call("qjs_get_prop_string", thrown, v.put([]byte(name)))) }
		panic(fmt.Errorf("in the prelude: %s\n%s", field("message"), field("stack")))
	}
	return value
}

func (v *vm) loadPrelude() handle {
	// Sorted, so that one prelude always makes the same heap.
	host, files, sources := v.call("qjs_new_object"), v.call("qjs_new_object"), javascript.Prelude()
	for _, name := range slices.Sorted(maps.Keys(functions)) {
		at := v.put([]byte(name))
		v.call("qjs_set_prop_string", host, at, v.call("qjs_new_host_function", at, handle(len(name)), 0))
	}
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		v.call("qjs_set_prop_string", files, v.put([]byte(name)), v.newString([]byte(sources[name])))
	}
	loader := v.must(v.evaluate("(module=>{"+sources["./loader.js"]+"\nreturn module.exports})({})", "rung:loader.js"))
	return v.must(v.apply(loader, host, files))
}

// findRandomState looks for the field of the context that Math.random moves
// on by one step of xorshift. No API reseeds it.
func (v *vm) findRandomState() handle {
	start := v.call("qjs_get_context_ptr")
	before := slices.Clone(v.memory(start, contextBytes))
	v.must(v.evaluate("Math.random()", "rung:boot"))
	after := v.memory(start, contextBytes)
	for at := 0; at < contextBytes; at += 8 {
		x := binary.LittleEndian.Uint64(before[at:])
		x ^= x >> 12
		x ^= x << 25
		x ^= x >> 27
		if x != 0 && x == binary.LittleEndian.Uint64(after[at:]) {
			return start + handle(at)
		}
	}
	panic(errors.New("the state of Math.random wasn't found"))
}

// settleHeap fills the holes that booting left, so that a run's allocations
// lie together and dirty few pages, and then frees the slack above them.
func (v *vm) settleHeap() {
	slack := v.call("malloc", heapSlack)
	runtime := v.call("qjs_get_runtime_ptr")
	for size := handle(8); size <= arenaBlockBytes; size += 8 {
		for v.call("js_malloc_rt", runtime, size) < slack {
			continue
		}
	}
	for size := handle(4096); size >= 8; size /= 2 {
		for v.call("malloc", size) < slack {
			continue
		}
	}
	v.call("free", slack)
}
