package agent

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rung/rung/api"
)

// process is a confined program, with the agent's ends of its descriptors.
type process struct {
	pid   int
	ended <-chan ending
	// processes is its RLIMIT_NPROC.
	processes               int64
	stdin                   *os.File
	stdout, stderr, control *outlet
	reports                 *bufio.Reader
}

// spawn starts argv confined in dir, as the leader of a session and a group. Only a runner gets the control socket.
func (a *agent) spawn(argv []string, env map[string]string, dir string, processes int64, isRunner bool) (_ *process, err error) {
	var ours [4]*os.File
	var theirs []uintptr
	defer func() {
		for i, fd := range theirs {
			unix.Close(int(fd))
			if err != nil {
				ours[i].Close()
			}
		}
	}()
	for i := range ours {
		mine, other, err := connect(i)
		if err != nil {
			return nil, fmt.Errorf("making a pipe: %w", err)
		}
		ours[i], theirs = os.NewFile(uintptr(mine), "pipe"), append(theirs, uintptr(other))
	}
	attr := &syscall.ProcAttr{Dir: dir, Env: []string{"GOMAXPROCS=1"}, Files: theirs, Sys: &syscall.SysProcAttr{Setsid: true}}
	if !isRunner {
		attr.Files = theirs[:3]
	}
	if a.Cage != nil {
		a.Cage.Enter(attr.Sys)
	}
	p := &process{processes: processes, stdin: ours[0], stdout: newOutlet(ours[1]), stderr: newOutlet(ours[2]), control: newOutlet(ours[3])}
	p.reports = bufio.NewReader(p.control)
	p.pid, p.ended, err = a.children.start(confineArgs(processes, env, argv), attr)
	if errors.Is(err, unix.E2BIG) {
		return nil, api.Errorf(api.CodeInvalidRequest, "args and env are too long for a Linux process: pass the data in stdin or files")
	} else if err != nil {
		return nil, fmt.Errorf("starting %s: %w", argv[0], err)
	}
	return p, nil
}

// connect makes what a program has on descriptor fd, and the agent's non-blocking end of it.
func connect(fd int) (ours, theirs int, err error) {
	var pair [2]int
	if fd > 2 {
		pair, err = unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	} else if err = unix.Pipe2(pair[:], unix.O_CLOEXEC); err == nil {
		// Opening /dev/stdout is checked against the pipe's owner.
		_ = unix.Fchown(pair[0], sandboxID, sandboxID)
	}
	if err != nil {
		return 0, 0, err
	}
	if ours, theirs = pair[0], pair[1]; fd == 0 {
		ours, theirs = theirs, ours
	}
	return ours, theirs, unix.SetNonblock(ours, true)
}

func (p *process) limitProcesses(n int64) error {
	if n == p.processes {
		return nil
	}
	p.processes = n
	return unix.Prlimit(p.pid, unix.RLIMIT_NPROC, &unix.Rlimit{Cur: uint64(n), Max: uint64(n)}, nil)
}

func (p *process) close() {
	for _, f := range []*os.File{p.stdin, p.stdout.File, p.stderr.File, p.control.File} {
		f.Close()
	}
}

// outlet is something that a program writes to. It can be read to its end
// without waiting for every process that holds the other side to be gone.
type outlet struct{ *quietFile }

func newOutlet(f *os.File) *outlet { return &outlet{newQuietFile(f)} }

// finish makes Read give what has been written so far, and then io.EOF.
func (o *outlet) finish() { _ = o.SetReadDeadline(time.Unix(1, 0)) }

func (o *outlet) Read(p []byte) (int, error) {
	n, err := o.quietFile.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return o.readNow(p)
	}
	return n, err
}

// readNow never waits.
func (o *outlet) readNow(p []byte) (n int, err error) {
	_ = o.raw.Control(func(fd uintptr) { n, _ = unix.Read(int(fd), p) })
	if n <= 0 {
		return 0, io.EOF
	}
	return n, nil
}
