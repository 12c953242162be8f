package agent

import (
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/guest/protocol"
	"github.com/rung/rung/tiers"
)

// Commands that have ended are remembered until there are too many, or they hold too much output.
const (
	maxEnded      = 256
	maxEndedBytes = 8 << 20
	// maxPipeBytes is the most that a program can make a pipe hold.
	maxPipeBytes = 1 << 20
)

// followerWait is how long a command is held up for a follower that was promised.
const followerWait = time.Minute

// commands are the processes that the host has started apart from cells.
type commands struct {
	mu      sync.Mutex
	running map[int]*background
	// ended is oldest first.
	ended []*background
}

// background is a command that has been started.
type background struct {
	tiers.Process
	stdin  *os.File
	output *backlog
	// feeding lets one caller at a time write to stdin.
	feeding sync.Mutex
	// code is set before exited is.
	code   int
	exited atomic.Bool
}

func (a *agent) startCommand(command tiers.Command) (tiers.Process, error) {
	dir := command.Dir
	if !path.IsAbs(dir) {
		dir = path.Join(tiers.Workspace, dir)
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return tiers.Process{}, api.Errorf(api.CodeInvalidRequest, "the command can't start in %.200q, which isn't a folder: make it first", dir)
	}
	c := &a.commands
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.running) >= protocol.MaxCommands {
		return tiers.Process{}, api.Errorf(api.CodeInvalidRequest, "a session runs at most %d commands at once: end some first", protocol.MaxCommands)
	}
	p, err := a.spawnCommand(command.Argv, overlay(map[string]string{"PWD": dir}, command.Env), dir)
	if err != nil {
		return tiers.Process{}, err
	}
	if p.control.Close(); !command.Stdin {
		p.stdin.Close()
	}
	t := &background{Process: tiers.Process{PID: p.pid, Command: command}, stdin: p.stdin, output: newBacklog()}
	if c.running == nil {
		c.running = map[int]*background{}
	}
	c.running[p.pid] = t
	if command.Awaited {
		t.output.await(followerWait)
	}
	go c.attend(t, p)
	return t.Process, nil
}

// attend gathers a command's output until it ends.
func (c *commands) attend(t *background, p *process) {
	var pumps sync.WaitGroup
	pumps.Go(func() { t.pump(p.stdout, protocol.ParcelData) })
	pumps.Go(func() { t.pump(p.stderr, protocol.ParcelStderr) })
	if t.TimeoutMS > 0 {
		defer time.AfterFunc(time.Duration(t.TimeoutMS)*time.Millisecond, func() {
			if !t.exited.Load() {
				_ = t.signal(int(syscall.SIGKILL))
			}
		}).Stop()
	}
	t.code = (<-p.ended).code
	t.exited.Store(true)
	p.stdin.Close()
	p.stdout.finish()
	p.stderr.finish()
	c.retire(t)
	pumps.Wait()
	t.output.end()
	// What it left in the background would die of a broken pipe.
	for _, o := range []*outlet{p.stdout, p.stderr} {
		go func() {
			defer o.Close()
			if o.SetReadDeadline(time.Time{}) == nil {
				_, _ = io.Copy(io.Discard, o) // Any end will do.
			}
		}()
	}
}

// pump stops after what the pipe held at the command's end, even if its children write on.
func (t *background) pump(from *outlet, kind protocol.Parcel) {
	buffer := make([]byte, protocol.MaxPayload)
	for late := 0; late < maxPipeBytes; {
		after := t.exited.Load()
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		if t.output.add(kind, buffer[:n]); after {
			late += n
		}
	}
}

func (c *commands) retire(t *background) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running[t.PID] == t {
		delete(c.running, t.PID)
	}
	c.ended = append(c.ended, t)
	held := 0
	for i, earlier := range slices.Backward(c.ended) {
		if held += earlier.output.bytes(); held > maxEndedBytes || len(c.ended)-i > maxEnded {
			c.ended = slices.Delete(c.ended, 0, i+1)
			break
		}
	}
}

// find gives the latest command with a pid, running or not.
func (c *commands) find(pid int) (*background, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if t := c.running[pid]; t != nil {
		return t, nil
	}
	for _, t := range slices.Backward(c.ended) {
		if t.PID == pid {
			return t, nil
		}
	}
	return nil, api.Errorf(api.CodeNotFound, "no command has the pid %d: list the processes to see which do", pid)
}

func (c *commands) list() (list []tiers.Process) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, pid := range slices.Sorted(maps.Keys(c.running)) {
		list = append(list, c.running[pid].Process)
	}
	return list
}
