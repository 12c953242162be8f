// Package vmm is what the microVM rung asks of a virtual machine monitor, and
// what its drivers share.
package vmm

import (
	"context"
	"io"
	"math/rand/v2"

	"github.com/rung/rung/internal/cgroup"
)

// VMM starts virtual machines. Its methods are safe for concurrent use.
type VMM interface {
	// Name includes the version.
	Name() string
	// Key changes whenever snapshots made before would no longer hold.
	Key() string
	// Footprint is the most host memory that a VM of this much RAM can be charged.
	Footprint(memoryMB int64) int64
	// Boot starts a kernel. The VM outlives ctx.
	Boot(ctx context.Context, config Config) (VM, error)
	// Restore starts a clone of the snapshot in dir, which a VM of the same
	// shape and disk made. The clone shares its memory, copy-on-write.
	Restore(ctx context.Context, config Config, dir string) (VM, error)
}

// Config describes a VM. It has one read-only disk, a channel, and no network.
type Config struct {
	// Dir is an empty folder for the VM's own use, which the caller removes.
	Dir string
	// Kernel, Initrd and Disk are files that anyone may read.
	Kernel, Initrd, Disk string
	// KernelArgs come after the driver's own.
	KernelArgs []string
	MemoryMB   int64
	CPUs       int
	// Cgroup is for all of the VM's processes.
	Cgroup cgroup.Group
	// Kept is true if the VM may be saved although it is a clone.
	Kept bool
	// Transient is true if the snapshot's folder may go once Restore has returned. Nothing of it outlasts the VM.
	Transient bool
}

// VM is a running machine.
type VM interface {
	// Dial connects to the agent, waiting for it if the guest is still
	// booting. The last connection must have been closed.
	Dial(ctx context.Context) (io.ReadWriteCloser, error)
	// Snapshot stops the VM, and saves it in dir. The last connection must have been closed.
	Snapshot(ctx context.Context, dir string) error
	// Continue starts the VM again after Snapshot, even one that failed.
	Continue(ctx context.Context) error
	// Memory is how many bytes the VM shares with no other.
	Memory() int64
	// Process is the VMM's. Killing it frees all that the VM holds outside Config.Dir.
	Process() *Process
}

// The files of a snapshot.
const (
	StateFile  = "state"
	MemoryFile = "memory"
)

// NewUID draws a user and group id for one VM. The range is the one that
// systemd leaves unused above its containers, and is so wide that servers on
// one host needn't agree on who has which.
func NewUID() uint32 {
	const first, count = 0x7001_0000, 0x0ff0_0000
	return first + rand.Uint32N(count)
}
