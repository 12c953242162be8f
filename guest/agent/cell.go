package agent

import (
	"os"
	"sync/atomic"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/guest/bash"
	"github.com/rung/rung/guest/protocol"
)

// cell is one program in a kept sandbox.
type cell struct {
	*agent
	out         *protocol.Writer
	request     protocol.Cell
	code, stdin []byte
	// number counts the interpreter's cells.
	number int

	cancel  chan struct{}
	timeout <-chan time.Time
	done    chan report
	// writes is odd while an event is being sent.
	writes  atomic.Int64
	dropped bool
	exit    protocol.Exit
}

// send waits for a slow host. One that has gone is noticed by the stream's reader.
func (c *cell) send(kind protocol.Kind, p []byte) {
	c.writes.Add(1)
	defer c.writes.Add(1)
	c.out.Bytes(0, kind, p)
	_ = c.out.Flush()
}

// run fills in exit, and gives the interpreter if that lives on.
func (c *cell) run(s *seat) (it *interpreter, err error) {
	timer := time.NewTimer(c.request.Limits.Timeout())
	defer timer.Stop()
	c.timeout = timer.C
	kills := c.oomKills()
	if c.request.Commands != nil {
		err = c.runCommands(s, *c.request.Commands)
	} else {
		it, err = c.interpret(s)
	}
	if c.failed() && c.oomKills() > kills {
		c.exit.Killed = api.StatusMemoryLimit
	}
	c.kept.mu.Lock()
	defer c.kept.mu.Unlock()
	if s.dropped {
		c.exit.Killed = api.StatusCancelled
	}
	if it != nil && it.isDead() {
		// One that never took a cell had no state.
		s.holder, s.lost = nil, s.lost || it.cells > 0
		return nil, err
	}
	return it, err
}

func (c *cell) oomKills() int64 {
	if c.Cage == nil {
		return 0
	}
	return c.Cage.OOMKills()
}

// failed is false for a program that got over the loss of a child, which keeps its own status.
func (c *cell) failed() bool {
	return c.exit.Killed == "" && c.exit.Code != 0 || c.exit.Killed == api.StatusTimeout
}

// seated gives the seat's interpreter, which it starts if need be, and the environments under and for the cell.
func (c *cell) seated(s *seat) (it *interpreter, base, env map[string]string, err error) {
	c.kept.mu.Lock()
	defer c.kept.mu.Unlock()
	env = c.programEnv(c.kept.limits, c.request.Env)
	if s.holder != nil && s.holder.isDead() {
		s.holder, s.lost = nil, s.lost || s.holder.cells > 0
	}
	if s.holder == nil && !s.dropped {
		s.holder, err = c.startInterpreterLocked(c.request, env)
	}
	return s.holder, c.env, env, err
}

func (c *cell) interpret(s *seat) (*interpreter, error) {
	it, base, env, err := c.seated(s)
	if it == nil {
		return nil, err
	}
	c.number = it.cells + 1
	defer c.watch(it)()
	select {
	case <-it.open:
	case <-it.gone:
		c.died(it)
		return it, nil
	case <-c.timeout:
		c.exit.Killed = api.StatusTimeout
		return it, nil
	case <-c.cancel:
		c.exit.Killed = api.StatusCancelled
		return it, nil
	}
	j := job{Type: "cell", Cell: c.number, Args: append([]string{}, c.request.Args...)}
	j.Env, j.Unset = it.changes(base, env)
	if len(c.stdin) > 0 {
		j.Stdin = it.folder + "/stdin"
		defer os.Remove(j.Stdin)
	}
	line, err := c.stage(it, j)
	if err != nil {
		return it, err
	}
	it.cells, it.env = c.number, env
	// A runner that is slow to read mustn't hold up the timeout.
	go func() { _, _ = it.control.Write(line) }()

	var last *report
	select {
	case r := <-c.done:
		last = &r
	case <-it.gone:
	case <-c.timeout:
		c.exit.Killed = api.StatusTimeout
		last = c.interrupt(it)
	case <-c.cancel:
		c.exit.Killed = api.StatusCancelled
		last = c.interrupt(it)
	}
	if last == nil {
		c.died(it)
	} else {
		c.finished(it, *last)
	}
	return it, nil
}

// watch sends the cell a process's output until the function that it returns is called.
func (c *cell) watch(it *interpreter) func() {
	starved := it.starved.Load()
	it.feed.attach(c)
	return func() {
		it.feed.detach()
		if c.failed() && it.starved.Load() > starved {
			c.exit.Killed = api.StatusMemoryLimit
		}
	}
}

// stage writes the files that a job needs, and gives the line that starts it.
func (c *cell) stage(it *interpreter, j job) ([]byte, error) {
	if j.Stdin != "" {
		if err := os.WriteFile(j.Stdin, c.stdin, 0o644); err != nil {
			return nil, err
		}
	}
	if it.runtime == protocol.Shell {
		return bash.StageCell(it.folder, bash.Cell{Number: j.Cell, Code: c.code, Args: j.Args, Env: j.Env, Unset: j.Unset, Stdin: j.Stdin})
	}
	j.Code = string(c.code)
	return j.line(), nil
}

func (c *cell) finished(it *interpreter, r report) {
	c.exit.Code, c.exit.Exception, c.exit.PeakMemory = r.Code&0xFF, clipped(r.Exception), r.PeakBytes
	c.exit.CPUMicros, it.spentMicros = r.CPUMicros-it.spentMicros, r.CPUMicros
}

func (c *cell) died(it *interpreter) {
	c.exit.Code, c.exit.PeakMemory = it.end.code, max(c.exit.PeakMemory, it.end.peakMemory)
	c.exit.CPUMicros += it.end.cpuMicros - it.spentMicros
}
