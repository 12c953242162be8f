// Package engine runs an interpreter from a snapshot: it boots one once, saves
// its memory, and gives each run that same clean state.
package engine

import (
	"context"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/wasm/libm"
	"github.com/tetratelabs/wazero"
)

// Interpreter is what differs from one language's engine to the next.
type Interpreter interface {
	Describe() Description
	// Link adds the host modules, besides WASI, that the engine imports.
	Link(ctx context.Context, runtime wazero.Runtime, in *Instance) error
	// Boot starts a new instance. Its memory, its stack pointer and
	// in.Addresses, as Boot leaves them, become the snapshot.
	Boot(ctx context.Context, in *Instance) error
	// Run runs a program on an instance that is as the snapshot was, with
	// in.System already holding its files and input. Host functions end a run
	// early with wasi.Abort, and Run returns the error that this makes. Any
	// other error is taken for a trap, and so for a need.
	Run(ctx context.Context, in *Instance, program *tiers.Program) (Ending, error)
}

// Description is the fixed facts of an interpreter.
type Description struct {
	// Name is a short word for folders and logs.
	Name string
	// Runtime is what route.runtime says.
	Runtime string
	Source  Source
	// Maths gives the indices of the module's functions that the host computes in their place.
	Maths map[uint64]libm.Function
	// NamedMaths gives more of them, by the names that they are exported under.
	NamedMaths map[string]libm.Function
	// Fingerprint changes whenever Boot's result would: it keys the snapshot.
	Fingerprint string
}

// Ending is how a program ended by itself.
type Ending struct {
	ExitCode  int
	Exception *api.Exception
}
