// Package agent is PID 1 of a Linux sandbox. It keeps a language runner ready,
// confines it, hands it programs from the host and reports how they end.
// docs/agent.md lists the mounts and capabilities that it expects.
package agent

import (
	"io"
	"syscall"

	"github.com/rung/rung/api"
)

// Options says how the agent meets its sandbox.
type Options struct {
	// Accept waits for the host, and is called again whenever a connection
	// ends. An error from it ends Serve. A stream with no notion of
	// connections, such as a serial port, may simply be kept open: frames
	// resynchronise by themselves. Descriptors must be close-on-exec.
	Accept func() (io.ReadWriteCloser, error)
	// OwnKernel is true in a VM, where the agent must feed the kernel's random
	// generator and set its clock after a restore.
	OwnKernel bool
	// Cage is nil where the host limits the sandbox as a whole.
	Cage Cage
}

// Cage holds programs apart from the agent, in a kernel that has cgroups.
type Cage interface {
	// Enter adjusts how each runner or command is started: UseCgroupFD, and
	// Cloneflags for new IPC, UTS or cgroup namespaces. Programs must stay in
	// the agent's mount and PID namespaces.
	Enter(attr *syscall.SysProcAttr)
	// Limit is called before each execution, to apply MemoryMB and CPUs.
	Limit(limits api.Limits) error
	// Keep is called once, in place of Limit, in a session's sandbox. A kill for memory must then take only one process.
	Keep(limits api.Limits) error
	// OOMKills counts the processes killed so far for want of memory.
	OOMKills() int64
}
