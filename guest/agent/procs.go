package agent

import (
	"bytes"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// proc is a process as /proc shows it.
type proc struct {
	pid, parent, group, session int
	state                       byte
	// cpu counts the children that it has waited for too.
	cpu   time.Duration
	pages int
}

// procFolder is /proc, kept open. It is listed after each cell, in as few calls as can be.
var procFolder struct {
	sync.Mutex
	fd     int
	buffer [4096]byte
}

// pids lists every process but the agent.
func pids() map[int]bool {
	p := &procFolder
	p.Lock()
	defer p.Unlock()
	if p.fd <= 0 {
		p.fd, _ = unix.Open("/proc", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	}
	_, _, _ = unix.RawSyscall(unix.SYS_LSEEK, uintptr(p.fd), 0, io.SeekStart)
	found := map[int]bool{}
	for {
		n, _ := quietly(unix.SYS_GETDENTS64, uintptr(p.fd), p.buffer[:])
		if n == 0 {
			return found
		}
		_, _, names := unix.ParseDirent(p.buffer[:n], -1, nil)
		for _, name := range names {
			if pid, _ := strconv.Atoi(name); pid > 1 {
				found[pid] = true
			}
		}
	}
}

func procs() []proc {
	var all []proc
	for pid := range pids() {
		if t, ok := inspect(pid); ok {
			all = append(all, t)
		}
	}
	return all
}

func inspect(pid int) (proc, bool) {
	text, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	// The name, in brackets, may hold anything.
	fields := strings.Fields(string(text[bytes.LastIndexByte(text, ')')+1:]))
	if err != nil || len(fields) < 22 {
		return proc{}, false
	}
	// field counts as proc(5) does.
	field := func(n int) int {
		value, _ := strconv.Atoi(fields[n-3])
		return value
	}
	const clockTick = 10 * time.Millisecond
	return proc{
		pid: pid, state: fields[0][0], parent: field(4), group: field(5), session: field(6),
		cpu: time.Duration(field(14)+field(15)+field(16)+field(17)) * clockTick, pages: field(24),
	}, true
}
