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
	dir, err := os.Open(descriptors)
	if err != nil {
		return
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0)
	for _, name := range names {
		if fd, _ := strconv.Atoi(name); fd > 2 {
			syscall.CloseOnExec(fd)
		}
	}
}

// Start starts cmd so that it is killed when this process ends, however that
// happens. It leaves this process's group, and so the reach of the terminal's ^C.
func Start(cmd *exec.Cmd) error { return start(cmd, false) }

// start is Start. With leads, cmd has a group of its own on every system, even if only Linux can then kill it.
func start(cmd *exec.Cmd, leads bool) error {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid = !cmd.SysProcAttr.Setsid
	started := make(chan error, 1)
	forker() <- func() {
		err := tie(cmd.SysProcAttr, leads)
		if err == nil {
			err = cmd.Start()
		}
		started <- err
	}
	return <-started
}
