package agent

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rung/rung/api"
)

const (
	maxInterpreters = 32
	// cellsDir has a folder for each interpreter, with its cell's stdin and script.
	cellsDir   = runnersDir + "/cells"
	cellsDirMB = 1024
)

var errKept = errors.New("the sandbox is a session's, and runs only cells")

// kept is what a session's sandbox adds to the agent.
type kept struct {
	// mu also guards the agent's env, spare and cloned, which streams share once the sandbox is kept.
	mu     sync.Mutex
	limits api.Limits
	// seats is nil until the sandbox is kept.
	seats   map[string]*seat
	started int
}

// seat is an interpreter's name, which outlives the processes that bear it.
type seat struct {
	// turn is held by the cell that is running. One whose stream was cut may still be stopping when the next comes.
	turn chan struct{}
	// The rest is guarded by kept's mu.
	holder  *interpreter
	dropped bool
	// lost is true from the death of a holder until the host has been told.
	lost bool
}

func (a *agent) isKept() bool {
	a.kept.mu.Lock()
	defer a.kept.mu.Unlock()
	return a.kept.seats != nil
}

func (a *agent) keep(limits api.Limits) error {
	a.kept.mu.Lock()
	defer a.kept.mu.Unlock()
	if a.kept.seats != nil {
		return nil
	}
	err := errors.Join(a.workspace.keep(limits, a.OwnKernel), os.MkdirAll(cellsDir, 0o755), mountTmpfs(cellsDir, "mode=0755", cellsDirMB))
	if a.Cage != nil {
		err = errors.Join(err, a.Cage.Keep(limits))
	}
	if err != nil {
		return fmt.Errorf("applying the limits: %w", err)
	}
	a.kept.limits, a.kept.seats = limits, map[string]*seat{}
	return nil
}

// spawnCommand starts a command in a kept sandbox, under its limits, with env laid over its environment.
func (a *agent) spawnCommand(argv []string, env map[string]string, dir string) (*process, error) {
	a.kept.mu.Lock()
	defer a.kept.mu.Unlock()
	return a.spawn(argv, overlay(a.env, a.programEnv(a.kept.limits, env)), dir, a.kept.limits.Processes, false)
}

func (a *agent) seatOf(name string) (*seat, error) {
	a.kept.mu.Lock()
	defer a.kept.mu.Unlock()
	switch {
	case a.kept.seats == nil:
		return nil, errors.New("the sandbox isn't a session's")
	case a.cloned:
		return nil, errCloned
	case a.kept.seats[name] != nil:
	case len(a.kept.seats) >= maxInterpreters:
		return nil, api.Errorf(api.CodeInvalidRequest, "a session has at most %d interpreters: use a context that it has, or end one", maxInterpreters)
	default:
		a.kept.seats[name] = &seat{turn: make(chan struct{}, 1)}
	}
	return a.kept.seats[name], nil
}

func (a *agent) drop(name string) {
	a.kept.mu.Lock()
	var it *interpreter
	if s := a.kept.seats[name]; s != nil {
		it, s.dropped = s.holder, true
		delete(a.kept.seats, name)
	}
	a.kept.mu.Unlock()
	if it == nil {
		return
	}
	// Its group's number is no other's for as long as one of its processes lives.
	for _, t := range procs() {
		if t.session == it.pid && t.group > 1 {
			_ = unix.Kill(-t.group, unix.SIGKILL)
		}
	}
	if !it.isDead() {
		_ = unix.Kill(it.pid, unix.SIGKILL)
	}
	<-it.dead
}

// relieve stands in for the kernel's own killer, where the host would otherwise end the whole sandbox.
func (a *agent) relieve() {
	all := procs()
	if len(all) == 0 {
		return
	}
	victim := slices.MaxFunc(all, func(a, b proc) int { return cmp.Compare(a.pages, b.pages) })
	a.kept.mu.Lock()
	for _, s := range a.kept.seats {
		if s.holder != nil && s.holder.pid == victim.session {
			s.holder.starved.Add(1)
		}
	}
	a.kept.mu.Unlock()
	_ = unix.Kill(victim.pid, unix.SIGKILL)
	for range 1000 {
		if t, ok := inspect(victim.pid); !ok || t.state == 'Z' {
			return
		}
		time.Sleep(5 * time.Millisecond)
	}
}
