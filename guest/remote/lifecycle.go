package remote

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/guest/protocol"
	"github.com/rung/rung/tiers"
)

// Runtime names a runner that can be started ahead of its program.
type Runtime = protocol.Runtime

// The runtimes. Any sandbox can run any language; the right runtime only makes it quicker.
const (
	Python     = protocol.Python
	PythonData = protocol.PythonData
	Node       = protocol.Node
	Shell      = protocol.Shell
)

// RuntimeFor picks the runtime that suits a run best.
func RuntimeFor(spec tiers.Spec) Runtime {
	dataStack := []string{"numpy", "pandas", "matplotlib", "pylab", "scipy", "seaborn", "sklearn"}
	if spec.Language == api.Python && slices.ContainsFunc(spec.Imports, func(m string) bool { return slices.Contains(dataStack, m) }) {
		return PythonData
	}
	return protocol.RuntimeOf(spec.Language)
}

// Warm starts a runner and waits until it is ready. An image without Python
// or Node gives an *api.Error. One without bash or the data stack is warmed as far as it goes.
func (c *Client) Warm(ctx context.Context, runtime Runtime) error {
	return c.ask(ctx, protocol.KindWarm, runtime)
}

// PrepareCheckpoint makes the agent ready for a snapshot, with nothing in
// flight on the channel. Each clone then needs Connect and Restored.
func (c *Client) PrepareCheckpoint(ctx context.Context) error {
	return c.ask(ctx, protocol.KindCheckpoint, nil)
}

// Restored gives a clone fresh entropy and the time, and has its runner reseeded.
// After PrepareCheckpoint the agent runs nothing until this is done.
func (c *Client) Restored(ctx context.Context) error { return c.Resumed(ctx, true) }

// Resumed is Restored for a kept sandbox. Its programs carry on their random sequences, unless it is a fork.
func (c *Client) Resumed(ctx context.Context, fork bool) error {
	entropy := make([]byte, 64)
	rand.Read(entropy)
	return c.ask(ctx, protocol.KindRestored, protocol.Restored{Entropy: entropy, UnixNano: time.Now().UnixNano(), Fork: fork})
}

// Ping checks that the agent answers.
func (c *Client) Ping(ctx context.Context) error { return c.ask(ctx, protocol.KindPing, nil) }

// SetLimits sets the limits of later executions, at no cost in round trips.
// The agent enforces the timeout, processes and the workspace's size, which
// is fixed by the first execution. Memory and CPUs are for its Cage, or for the host's cgroup.
func (c *Client) SetLimits(limits api.Limits) { c.limits = limits.Or(api.DefaultLimits()) }
