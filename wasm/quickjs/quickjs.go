// Package quickjs is the JavaScript engine: QuickJS-NG for WASI, with the
// prelude of guest/javascript already evaluated. It takes programs that
// javascript.Prepare has made.
//
// The event loop is in the prelude, so a run is one call into the engine.
package quickjs

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"

	"github.com/rung/rung/guest/javascript"
	"github.com/rung/rung/internal/cachedir"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/wasm/engine"
	"github.com/rung/rung/wasm/npm"
	"github.com/rung/rung/wasm/wasi"
)

// The indices of Instance.Addresses.
const (
	// entryAddress is the handle of the function that main.js exports.
	entryAddress = iota
	// randomAddress is where Math.random keeps its 64 bits of state.
	randomAddress
)

type interpreter struct{}

// New returns the interpreter.
func New() engine.Interpreter { return interpreter{} }

func (interpreter) Describe() engine.Description {
	sources := javascript.Prelude()
	fingerprint := append([]string{bootRevision}, slices.Sorted(maps.Keys(functions))...)
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		fingerprint = append(fingerprint, name, sources[name])
	}
	return engine.Description{
		Name: "javascript", Runtime: "QuickJS-NG 0.18.0",
		Fingerprint: cachedir.Key(fingerprint...),
		Source: npm.Pin{
			Package: "quickjs-wasi@3.7.1", File: "quickjs.wasm",
			SHA256: "4dc2ff0d041a35fa89e2b08158c4fd4b625aafd134a297eb8da33a99f776ee21",
		},
	}
}

func (interpreter) Run(ctx context.Context, in *engine.Instance, program *tiers.Program) (engine.Ending, error) {
	v := newVM(ctx, in, program)
	err := v.try(func() {
		state := v.memory(handle(in.Addresses[randomAddress]), 8)
		_, _ = rand.Read(state) // It never fails.
		state[0] |= 1           // The generator would stay at zero.
		code := v.apply(handle(in.Addresses[entryAddress]), v.newString(program.Code))
		if v.failed(code) {
			need("Node, since the program broke the Wasm engine's own library")
		}
		v.ending.ExitCode = int(v.number(code))
	})
	// An exit leaves nothing that a reset can't restore, so the instance is kept.
	if end, ok := errors.AsType[*wasi.End](err); ok && end.Killed == "" && end.Need == "" {
		v.ending.ExitCode, err = end.ExitCode, nil
	}
	return v.ending, err
}

// need ends the run, which then climbs.
func need(what string) { wasi.Abort(wasi.End{Need: what}) }
