package agent

import (
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rung/rung/guest/protocol"
)

// An interpreter has four rounds to heed an interrupt. While it is busy, they
// are counted in its CPU time, so that one that is starved loses nothing.
const (
	round = time.Second
	// vmRound allows for emulation, where all takes many times the CPU.
	vmRound = 2500 * time.Millisecond
	// From killRound on, the processes that the cell started are killed.
	killRound = 2
	lastRound = 4
	// maxGrace bounds all the rounds by the clock.
	maxGrace = time.Minute
	glance   = 100 * time.Millisecond
	// maxPasses bounds the search for processes that keep being started.
	maxPasses = 16
)

// interrupt stops the running cell, if need be with its interpreter. It gives the cell's last report, or nil for a death.
func (c *cell) interrupt(it *interpreter) *report {
	// An interpreter that gets the signal just before the cell looks for this file, which the next cell won't find.
	marker := it.folder + "/stop"
	_ = os.WriteFile(marker, nil, 0o644)
	defer os.Remove(marker)
	length := round
	if c.OwnKernel {
		length = vmRound
	}
	defer it.killNewcomers(length)
	ticker := time.NewTicker(glance)
	defer ticker.Stop()
	before, _ := inspect(it.pid)
	var spent, waited time.Duration
	for rounds, writes := 0, c.writes.Load(); rounds <= lastRound; {
		if spent >= time.Duration(rounds)*length || waited > maxGrace {
			it.press(rounds, c.number)
			rounds++
		}
		select {
		case r := <-c.done:
			return &r
		case <-it.gone:
			return nil
		case <-ticker.C:
		}
		now, _ := inspect(it.pid)
		stalled := writes%2 == 1 && writes == c.writes.Load()
		switch {
		case stalled: // It can't even print its traceback until the host reads on.
		case now.state == 'R':
			spent, waited = spent+min(max(now.cpu-before.cpu, 0), 2*glance), waited+glance
		default:
			spent, waited = spent+glance, waited+glance
		}
		before, writes = now, c.writes.Load()
	}
	<-it.gone
	return nil
}

// press signals the interpreter and what its cell started, harder with each round.
func (it *interpreter) press(round, cell int) {
	if it.isDead() {
		return
	}
	_ = unix.Kill(it.pid, unix.SIGCONT)
	switch {
	case round == lastRound:
		_ = unix.Kill(it.pid, unix.SIGKILL)
	case it.runtime == protocol.Node: // No signal reaches a busy Node, but a thread reads this pipe.
		_, _ = fmt.Fprintln(it.stdin, cell)
	case it.runtime == protocol.Shell && round != killRound:
		// A cell may have a trap of its own for SIGINT, and bash can hang if that comes as it starts a command.
		_ = unix.Kill(it.pid, unix.SIGURG)
	default:
		_ = unix.Kill(it.pid, unix.SIGINT)
	}
	signal := unix.SIGINT
	if round >= killRound {
		signal = unix.SIGKILL
	}
	for _, pid := range it.newcomers() {
		_ = unix.Kill(pid, signal)
	}
}

// killNewcomers ends what outlives a stopped cell, such as a shell's jobs, which ignore SIGINT. It has grace to end by itself.
func (it *interpreter) killNewcomers(grace time.Duration) {
	alive := func(pid int) bool {
		t, ok := inspect(pid)
		return ok && t.state != 'Z'
	}
	for end := time.Now().Add(grace); slices.ContainsFunc(it.newcomers(), alive) && time.Now().Before(end); {
		time.Sleep(glance / 5)
	}
	// All are stopped first, since each death would leave a fork bomb room for another.
	stopped := map[int]bool{}
	for before, pass := -1, 0; len(stopped) > before && pass < maxPasses; pass++ {
		before = len(stopped)
		for _, pid := range it.newcomers() {
			stopped[pid] = true
			_ = unix.Kill(pid, unix.SIGSTOP)
		}
	}
	for pid := range stopped {
		_ = unix.Kill(pid, unix.SIGKILL)
	}
}

// newcomers are the processes that the running cell has started, and not those of earlier cells or their offspring.
func (it *interpreter) newcomers() (found []int) {
	all := map[int]proc{}
	for _, t := range procs() {
		if t.session == it.pid && t.pid != it.pid {
			all[t.pid] = t
		}
	}
	for pid := range all {
		elder := false
		for at, steps := pid, 0; all[at].pid != 0 && steps <= len(all); at, steps = all[at].parent, steps+1 {
			elder = elder || it.elders[at]
		}
		if !elder {
			found = append(found, pid)
		}
	}
	return found
}
