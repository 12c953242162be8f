package agent

import (
	"errors"
	"sync"
	"syscall"
	"time"
)

// ending is how a process ended.
type ending struct {
	// code is 128 plus the signal for one that was killed, as in a shell.
	code       int
	cpuMicros  int64
	peakMemory int64
}

// children starts processes, and reaps them and every orphan.
type children struct {
	started chan struct{}

	mu      sync.Mutex
	waiting map[int]chan ending
	// none is closed when the agent is alone in the sandbox. It is nil if that is so already.
	none chan struct{}
	// starts tells the reaper whether "no children" is still true by the time it hears so.
	starts int
}

func adoptChildren() *children {
	c := &children{started: make(chan struct{}, 1), waiting: map[int]chan ending{}}
	go c.reap()
	return c
}

func (c *children) start(argv []string, attr *syscall.ProcAttr) (int, <-chan ending, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	pid, err := syscall.ForkExec("/proc/self/exe", argv, attr)
	if err != nil {
		return 0, nil, err
	}
	ended := make(chan ending, 1)
	c.waiting[pid] = ended
	if c.starts++; c.none == nil {
		c.none = make(chan struct{})
	}
	select {
	case c.started <- struct{}{}:
	default:
	}
	return pid, ended, nil
}

func (c *children) reap() {
	for range c.started {
		for c.reapOne() {
		}
	}
}

// reapOne waits for a process to end. It returns false if there are none.
func (c *children) reapOne() bool {
	c.mu.Lock()
	starts := c.starts
	c.mu.Unlock()
	var status syscall.WaitStatus
	var usage syscall.Rusage
	pid, err := syscall.Wait4(-1, &status, syscall.WALL, &usage)

	c.mu.Lock()
	defer c.mu.Unlock()
	if errors.Is(err, syscall.ECHILD) && starts == c.starts {
		if c.none != nil {
			close(c.none)
			c.none = nil
		}
		return false
	}
	if ended, ok := c.waiting[pid]; ok {
		delete(c.waiting, pid)
		code := status.ExitStatus()
		if status.Signaled() {
			code = 128 + int(status.Signal())
		}
		ended <- ending{code: code, cpuMicros: (usage.Utime.Nano() + usage.Stime.Nano()) / 1000, peakMemory: usage.Maxrss << 10}
	}
	return true
}

// signal reaches every process in the sandbox but the agent, without waiting.
func (c *children) signal(s syscall.Signal) { _ = syscall.Kill(-1, s) }

// sweep returns once the agent is alone. It kills again and again, in case a fork slipped through.
func (c *children) sweep() {
	c.mu.Lock()
	none := c.none
	c.mu.Unlock()
	for none != nil {
		c.signal(syscall.SIGKILL)
		select {
		case <-none:
			return
		case <-time.After(50 * time.Millisecond):
		}
	}
}
