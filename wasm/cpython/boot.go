package cpython

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/rung/rung/guest/python"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/wasm/engine"
	"github.com/rung/rung/wasm/errno"
	"github.com/rung/rung/wasm/wasi"
)

// bootRevision changes whenever this file would make a different snapshot.
const bootRevision = "4"

const (
	// callSlot is the offset of tp_call in a type object.
	callSlot = 64
	// stackBytes holds the deepest recursion in C that either engine allows.
	stackBytes = 24 << 20
	// markedLimit is the recursion limit that the bootstrap leaves, so that the thread's state can be found.
	markedLimit = 987_654_321
	rehearsals  = 100
)

func (i interpreter) Boot(ctx context.Context, in *engine.Instance) error {
	if err := in.System.Start("python", &tiers.Program{Args: []string{"-B", "-u", "/tmp/wasm_boot.py"}}, 16<<20); err != nil {
		return err
	}
	in.System.FS.Foreign = nil // Python looks about as it starts.
	for _, f := range append(python.Wasm(), tiers.File{Path: "linux_errors.json", Data: errno.Table}) {
		node, err := in.System.FS.Open(in.System.FS.Root, "/tmp/"+f.Path, os.O_CREATE|os.O_WRONLY)
		if err == nil {
			_, err = node.WriteAt(f.Data, 0)
		}
		if err != nil {
			return err
		}
	}
	var ready []uint64
	onReport(in, func(r report) {
		if ready = r.Ready; r.Need != "" {
			wasi.Abort(wasi.End{Need: r.Need})
		}
	})
	if _, err := in.Call(ctx, "_start"); len(ready) != 5 {
		return errors.Join(errors.New("the bootstrap didn't finish"), err)
	}
	memory, _ := in.Module.Memory().Read(0, in.Module.Memory().Size())
	functionType, function, noArguments := ready[0], ready[1], ready[2]
	in.Addresses = []uint64{uint64(binary.LittleEndian.Uint32(memory[functionType+callSlot:])), function, noArguments}
	makeImmortal(memory, memory[ready[3]:][:4*ready[4]], noArguments)
	if err := setRecursionLimits(memory, i.cRecursionLimit); err != nil {
		return err
	}
	if err := in.MoveStack(stackBytes); err != nil {
		return err
	}
	// CPython specialises the runner's bytecode, and fills its caches, as they are first used.
	// What isn't done before the snapshot is done again by every run.
	for range rehearsals {
		if _, err := i.Run(ctx, in, &tiers.Program{Code: python.Rehearsal()}); err != nil {
			return err
		}
	}
	return nil
}

// makeImmortal gives the objects at these addresses the count of references of one that is immortal already.
func makeImmortal(memory, addresses []byte, model uint64) {
	for address := range slices.Chunk(addresses, 4) {
		copy(memory[binary.LittleEndian.Uint32(address):], memory[model:model+4])
	}
}

// setRecursionLimits finds the thread's state, where py_recursion_remaining,
// py_recursion_limit and c_recursion_remaining stand in a row. No Python API reaches the last.
func setRecursionLimits(memory []byte, cRecursionLimit uint32) error {
	order := binary.LittleEndian
	mark, found := order.AppendUint32(nil, markedLimit), 0
	for at := 4; ; at += 4 {
		next := bytes.Index(memory[at:], mark)
		if next < 0 {
			break
		}
		at += next
		if depth := markedLimit - order.Uint32(memory[at-4:]); depth > 0 && depth < 20 && order.Uint32(memory[at+4:]) <= cRecursionLimit {
			order.PutUint32(memory[at+4:], cRecursionLimit)
			found++
		}
	}
	if found != 1 {
		return fmt.Errorf("found the thread's state %d times", found)
	}
	return nil
}
