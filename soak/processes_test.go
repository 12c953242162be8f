package soak

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/rung/rung/api"
	"github.com/rung/rung/internal/servertest"
)

// process is known by its id and its start, which together never name another.
type process struct {
	procfs.ProcStat
	children []*process
}

// adoptOrphans keeps whatever outlives its parent among this process's descendants, where it can be counted.
func adoptOrphans(t *testing.T) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0) })
}

// family is this process, with its descendants. No other is ever signalled or counted.
func family() *process {
	all := map[int]*process{}
	listed := must(procfs.AllProcs())
	for _, p := range listed {
		if stat, err := p.Stat(); err == nil {
			all[p.PID] = &process{ProcStat: stat}
		}
	}
	for _, entry := range listed {
		// A parent that is younger than its child has only inherited the id.
		if p := all[entry.PID]; p != nil && all[p.PPID] != nil && all[p.PPID].Starttime <= p.Starttime {
			all[p.PPID].children = append(all[p.PPID].children, p)
		}
	}
	return all[os.Getpid()]
}

// children are the processes that the node's server has started.
func (n *node) children() []*process {
	for _, p := range family().children {
		if p.PID == n.life.Load().Process.Pid {
			return p.children
		}
	}
	return nil
}

// orphans are the living processes whose parents have died.
func (s *service) orphans() []*process {
	return slices.DeleteFunc(family().children, func(p *process) bool {
		return p.State == "Z" || p.Comm == "redis-server" ||
			slices.ContainsFunc(s.nodes(), func(n *node) bool { return n.life.Load().Process.Pid == p.PID })
	})
}

var sandboxID = regexp.MustCompile(`^rung-\w+-\d+$`)

// sandbox says which rung's worker or sandbox a server's child is, if any, and for gVisor which one.
func (p *process) sandbox() (tier api.Tier, id string) {
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", p.PID))
	args := strings.Split(strings.TrimRight(string(line), "\x00"), "\x00")
	switch program, last := filepath.Base(args[0]), args[len(args)-1]; {
	case program == "rung-wasm-worker":
		return api.Wasm, ""
	case strings.HasPrefix(program, "runsc") && sandboxID.MatchString(last) && !slices.Contains(args, "checkpoint"):
		return api.GVisor, last
	case strings.HasPrefix(program, "qemu-system") || strings.HasPrefix(program, "firecracker"):
		return api.MicroVM, ""
	}
	return "", ""
}

// handle is a descriptor of one process, so a signal by it can't reach the next owner of its id.
type handle int

// open takes the handle first, and then looks whether the process is the one that was listed.
func (p *process) open() (handle, bool) {
	fd, err := unix.PidfdOpen(p.PID, 0)
	if err != nil {
		return 0, false
	}
	if again, err := procfs.NewProc(p.PID); err == nil {
		if stat, err := again.Stat(); err == nil && stat.Starttime == p.Starttime {
			return handle(fd), true
		}
	}
	_ = unix.Close(fd)
	return 0, false
}

func (h handle) kill() bool { return unix.PidfdSendSignal(int(h), unix.SIGKILL, nil, 0) == nil }

// await waits for the end of the process, and closes the handle.
func (h handle) await(t *testing.T) {
	defer unix.Close(int(h))
	servertest.Await(t, "a killed process has ended", func() bool {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(h), Events: unix.POLLIN}}, 1000)
		return n > 0 && !errors.Is(err, unix.EINTR)
	})
}

func TestAProcessIsNotOpenedOnceItsIDIsAnothers(t *testing.T) {
	self := family()
	h, ok := self.open()
	if !ok {
		t.Fatal("a living process can't be opened")
	}
	_ = unix.Close(int(h))
	self.Starttime--
	if _, ok := self.open(); ok {
		t.Error("a process with another start was opened")
	}
}
