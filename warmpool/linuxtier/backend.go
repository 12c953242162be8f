// Package linuxtier is the life cycle that the rungs with a Linux guest share.
// A Backend starts machines; this package does the rest: it prepares behind the
// server, warms and snapshots templates, pools their clones, runs one holder's
// programs in each, tears it down, and sweeps up after a server that was killed.
package linuxtier

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/image"
	"github.com/rung/rung/internal/cgroup"
)

// Backend starts the machines of one rung. Prepare is called alone, and again
// only if preparation failed. The rest must be safe for concurrent use.
type Backend interface {
	// Prepare installs what the backend needs into the cache. An error made by
	// Lack says that this host can't offer it; any other is retried later.
	Prepare(ctx context.Context, host Host, progress func(string)) (Traits, error)
	// Size picks the class of machine that can hold the limits. An *api.Error goes to the caller.
	Size(limits api.Limits) (Size, error)
	// Boot starts a machine whose agent is about to answer. Here and in Restore,
	// ctx bounds the start only, and an error leaves no process behind.
	Boot(ctx context.Context, plan Plan) (Machine, error)
	// Restore starts a clone from a folder that Checkpoint filled, perhaps in
	// another process. The folder stays as it is until the clone is destroyed,
	// or for a Plan with Limits, until its agent has answered.
	Restore(ctx context.Context, plan Plan, snapshot string) (Machine, error)
	// Sweep ends what a dead server left, given its Host.Dir. It may be called
	// before Prepare. The caller then removes that folder and the server's
	// cgroups with their processes, so only mounts and the like need undoing.
	Sweep(dir string) error
}

// Machine is one running guest. Done, Usage and Destroy may be called at any time.
type Machine interface {
	// Channel connects to the agent. It is called once, and again after Continue.
	Channel(ctx context.Context) (io.ReadWriteCloser, error)
	// Checkpoint saves the machine in the empty folder dir, after its channel has been closed.
	// It may lift the limits. Only Destroy or Continue follows, whether or not it fails.
	Checkpoint(ctx context.Context, dir string) error
	// Continue has the machine run on after Checkpoint.
	Continue(ctx context.Context) error
	// Limit holds the machine to a run's limits from the outside. It is called
	// on the request's path. Give ErrTooSmall if it already holds more memory.
	Limit(limits api.Limits) error
	// Usage is the host's account of the machine.
	Usage() Usage
	// Done is closed once the machine has ended, for whatever reason.
	Done() <-chan struct{}
	// Err says, after Done, why the machine ended, with the last of its log.
	Err() error
	// Destroy kills the machine and waits for it. It is called once.
	Destroy() error
}

// Host is what a backend may use.
type Host struct {
	CacheDir string
	// Dir is this server's own, and is removed when it ends.
	Dir string
	// Cgroup is the parent of every Plan's. Ask it which controllers there are.
	Cgroup cgroup.Group
	// AgentPath is a copy of rung-guest that doesn't change, and AgentHash names its content.
	AgentPath, AgentHash string
	// Install is false for a check: Prepare then builds nothing slow, and gives ErrNotSetUp if it would have to.
	Install bool
}

// Traits describes a prepared backend.
type Traits struct {
	// Backend, Unenforced and StandIn are shown in the rung's status.
	Backend    string
	Unenforced []string
	StandIn    api.StandIn
	// Key covers all that a snapshot depends on, besides the image, the agent, the runtime and the Size.
	Key string
	// Patience is how long a machine may take from its start to the agent's first
	// answer. A backend whose very first machine misses it is lacking.
	Patience time.Duration
	// KeptApart is true if a clone can be saved only when its Plan is Kept. Sessions then have pools of their own.
	KeptApart bool
	// WatchMemory is true if the guest can't limit its programs' memory, and Plan.Cgroup's limit kills all of it.
	WatchMemory bool
}

// Size is a class of machines. Each has its own snapshots and pools.
type Size struct {
	// MemoryMB and CPUs are the backend's to interpret. One with a single class leaves them zero.
	MemoryMB, CPUs int64
}

// Plan says which machine to start.
type Plan struct {
	// ID is unique on this host: lower-case letters, digits and hyphens.
	ID    string
	Image *image.Image
	Size  Size
	// Kept is true of a session's machine, at least where Traits.KeptApart is.
	Kept bool
	// Limits is set if the state to restore is a session's own. Its programs run at once, so they hold from the start.
	Limits *api.Limits
	// Dir and Cgroup are the machine's own: empty at the start, and removed after
	// Destroy. Dir may be too long for a socket's path, which /proc/self/fd can shorten.
	Dir    string
	Cgroup cgroup.Group
}

// Usage is what the host sees a machine use. Zero means unknown, and the guest's own figure is taken.
type Usage struct {
	// CPU counts from the machine's start.
	CPU time.Duration
	// Memory is what the machine costs the host now, for the pool's budget.
	Memory int64
	// PeakMemory is the most that it has cost.
	PeakMemory int64
	// OOMKilled is true if the host killed any of it for passing its memory limit.
	OOMKilled bool
}

var (
	// ErrNotSetUp is Prepare's answer when it may not install what is missing.
	ErrNotSetUp = errors.New("it isn't set up yet; run 'rung setup'")
	// ErrTooSmall is Limit's answer when the idle machine is already over the memory limit.
	ErrTooSmall = errors.New("the memory limit is below what the idle sandbox holds")
)

type lack struct{ error }

func (l lack) Unwrap() error { return l.error }

// Lack marks err as meaning that this host can't offer a backend at all. Its
// text, which callers see, should name the cure.
func Lack(err error) error { return lack{err} }

// IsLack says whether err's chain holds an error made by Lack.
func IsLack(err error) bool {
	_, ok := errors.AsType[lack](err)
	return ok
}
