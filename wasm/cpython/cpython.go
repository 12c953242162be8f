// Package cpython is the Python engine: a CPython for WASI, stock or tuned, stopped
// after its imports and re-entered for each run.
//
// The stock module exports only _start. So the bootstrap reports the address of its
// run function and exits with memory intact; a run then calls that
// function through the tp_call slot of its type.
package cpython

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/rung/rung/api"
	"github.com/rung/rung/guest/python"
	"github.com/rung/rung/internal/cachedir"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/wasm/engine"
	"github.com/rung/rung/wasm/wasi"
	"github.com/tetratelabs/wazero"
	wazeroapi "github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental/table"
)

// reportPath is the device through which the guest's half, wasm_host.py, talks to this one.
const reportPath = "/.rung/report"

// report is one write to reportPath.
type report struct {
	Ready     []uint64
	Need      string
	Result    api.Bundle
	ExitCode  int `json:"exit_code"`
	Exception *api.Exception
}

type interpreter struct {
	description engine.Description
	// cRecursionLimit is how deep CPython may recurse in C.
	cRecursionLimit uint32
}

func (i interpreter) Describe() engine.Description {
	fingerprint := []string{bootRevision}
	for _, f := range python.Wasm() {
		fingerprint = append(fingerprint, f.Path, string(f.Data))
	}
	i.description.Fingerprint = cachedir.Key(fingerprint...)
	return i.description
}

func (interpreter) Link(context.Context, wazero.Runtime, *engine.Instance) error { return nil }

func (interpreter) Run(ctx context.Context, in *engine.Instance, program *tiers.Program) (ending engine.Ending, err error) {
	// The runner takes its job off the front of stdin, which saves it opening a file.
	in.System.Stdin = append(encodeJob(program), program.Stdin...)
	onReport(in, func(r report) {
		switch {
		case r.Need != "":
			wasi.Abort(wasi.End{Need: r.Need})
		case r.Result != nil:
			in.System.Host.Result(r.Result)
		default:
			ending = engine.Ending{ExitCode: r.ExitCode, Exception: r.Exception}
		}
	})
	slot, function, noArguments := in.Addresses[0], in.Addresses[1], in.Addresses[2]
	call := in.Function("tp_call", func() wazeroapi.Function {
		i32 := wazeroapi.ValueTypeI32
		return table.LookupFunction(in.Module, 0, uint32(slot), []wazeroapi.ValueType{i32, i32, i32}, []wazeroapi.ValueType{i32})
	})
	stack := []uint64{function, noArguments, 0}
	if err = call.CallWithStack(ctx, stack); err == nil && uint32(stack[0]) == 0 {
		err = errors.New("the program broke its runner")
	}
	return ending, err
}

// onReport passes on the guest's reports. A program that forges one misleads only its own caller.
func onReport(in *engine.Instance, handle func(report)) {
	in.System.FS.Attach(reportPath, nil, func(p []byte) {
		var r report
		if json.Unmarshal(p, &r) == nil {
			handle(r)
		}
	})
}

// encodeJob writes a length, then joins with NULs the counts of arguments, variables and files, those, and the code.
func encodeJob(program *tiers.Program) []byte {
	job := fmt.Appendf(make([]byte, 4), "%d\x00%d\x00%d\x00", len(program.Args), len(program.Env), len(program.Files))
	for _, arg := range program.Args {
		job = append(append(job, arg...), 0)
	}
	for name, value := range program.Env {
		job = append(job, name+"="+value+"\x00"...)
	}
	for _, f := range program.Files {
		job = append(job, f.Path+"\x00"...)
	}
	job = append(job, program.Code...)
	binary.BigEndian.PutUint32(job, uint32(len(job)-4))
	return job
}
