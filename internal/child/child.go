// Package child starts processes that die with this one.
package child

import (
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"sync"
	"syscall"
)

// The kernel sends the parent-death signal when the thread that forked ends,
// and Go ends threads at will. So every child is forked by one that never ends.
var forker = sync.OnceValue(func() chan<- func() {
	keepInheritedDescriptors()
	work := make(chan func())
	go func() {
		runtime.LockOSThread()
		for start := range work {
			start()
		}
	}()
	return work
})

// keepInheritedDescriptors stops children getting what this process's own parent left open.
func keepInheritedDescriptors() {
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		if fd, _ := strconv.Atoi(entry.Name()); fd > 2 {
			syscall.CloseOnExec(fd)
		}
	}
}

// Start starts cmd so that it is killed when this process ends, however that
// happens. It gets its own process group, out of reach of the terminal's ^C.
func Start(cmd *exec.Cmd) error {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
	cmd.SysProcAttr.Setpgid = !cmd.SysProcAttr.Setsid
	started := make(chan error, 1)
	forker() <- func() { started <- cmd.Start() }
	return <-started
}
