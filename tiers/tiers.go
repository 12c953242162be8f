// Package tiers is the contract that every rung meets. Package tiertest holds
// the suite that proves it.
package tiers

import (
	"context"

	"github.com/rung/rung/api"
)

// Tier is one rung of the ladder. Its methods are safe for concurrent use.
type Tier interface {
	Name() api.Tier
	// Status is cheap enough to ask for every request.
	Status() Status
	// Acquire returns a clean sandbox, waiting at most the spec's queue
	// timeout. A full rung gives an *api.Error with CodeOverloaded, and one
	// that can't serve gives CodeTierUnavailable. If ctx ends first, the
	// error is ctx's.
	Acquire(ctx context.Context, spec Spec) (Sandbox, error)
	// Close ends every sandbox and frees all that the rung holds on the host.
	Close() error
}

// Status is a rung's state.
type Status struct {
	api.TierStatus
	// Lacking is true when this host can't offer the rung at all, as opposed
	// to not yet or not just now. Only then may something stand in for it.
	Lacking bool
}

// Spec says what sandbox a run needs.
type Spec struct {
	Tenant string
	// Language is canonical.
	Language string
	Image    string
	// Imports are the top-level modules that the code seems to use. They
	// only choose among warm runtimes.
	Imports []string
	// LayerBytes is the Bytes of the Layer that will be mounted, for which a VM must be made large enough.
	LayerBytes int64
	// Limits has every field set.
	Limits api.Limits
}

// Sandbox runs programs for one holder, one at a time, under its spec's limits.
type Sandbox interface {
	Info() Info
	// Exec runs a program, sending its events to sink in order from one
	// goroutine at a time, and none after it returns. However the program
	// ends, a limit or the end of ctx included, the result is an Outcome.
	// An error means that there is no result: a *NeedError, an *api.Error
	// for the caller, or a fault of the rung.
	Exec(ctx context.Context, program *Program, sink Sink) (*Outcome, error)
	// Release gives the sandbox up, without waiting for its teardown.
	// Nothing in it is seen again.
	Release()
}

// Info describes a sandbox.
type Info struct {
	// Warm is true if it was ready before it was asked for.
	Warm bool
	// Runtime names the interpreter, such as "CPython 3.13.5".
	Runtime string
}

// NeedError reports that a program needs something that this rung lacks. The
// run had no effects, and its output must be thrown away.
type NeedError struct {
	// Need completes "the program needs …", such as "the module numpy".
	Need string
}

func (e *NeedError) Error() string { return "the program needs " + e.Need }
