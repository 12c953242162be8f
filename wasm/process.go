package wasm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/rung/rung/internal/child"
	"github.com/rung/rung/internal/confine"
	"github.com/rung/rung/internal/socketpair"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/wasm/wire"
	"golang.org/x/sys/unix"
)

const (
	startTimeout = 2 * time.Minute
	// maxFrame holds the largest file of a reply, with its path.
	maxFrame = tiers.MaxFileBytes + 1<<20
)

// process is the host's end of one worker.
type process struct {
	engine string
	// runtime is what route.runtime says of an interpreter's runs.
	runtime string
	cmd     *exec.Cmd
	socket  *os.File
	conn    *wire.Conn
	stderr  firstWords
	exited  chan struct{}

	// group is the one that it serves for life, or nil for a spare.
	group *group
	// superseded is true once later runs go to another interpreter.
	superseded bool
	// born is when it was first ready, and since when it last became free.
	born, since time.Time
	// hasModule is true once it has compiled its caller's module.
	hasModule bool
	allowed   uint64
}

// firstWords keeps the start of a worker's stderr, where Go names the cause of a crash. It is read once the worker has exited.
type firstWords []byte

func (w *firstWords) Write(p []byte) (int, error) {
	*w = append(*w, p[:min(len(p), 1024-len(*w))]...)
	return len(p), nil
}

// startProcess returns a worker that is ready for its first job.
func startProcess(engine, cacheDir string) (*process, error) {
	fds, err := socketpair.Descriptors()
	if err != nil {
		return nil, err
	}
	_ = unix.SetNonblock(fds[0], true) // If this fails, so does SetReadDeadline below.
	ours, theirs := os.NewFile(uintptr(fds[0]), "worker"), os.NewFile(uintptr(fds[1]), "host")
	p := &process{
		engine: engine, cmd: child.Self(context.Background(), workerName, engine, cacheDir),
		socket: ours, conn: wire.NewConn(ours, maxFrame), exited: make(chan struct{}),
	}
	p.cmd.Env, p.cmd.Dir, p.cmd.Stdin, p.cmd.Stderr = []string{}, "/", theirs, &p.stderr
	err = child.Start(p.cmd)
	_ = theirs.Close()
	if err != nil {
		return nil, errors.Join(err, ours.Close())
	}
	go func() {
		_ = p.cmd.Wait()
		close(p.exited)
	}()
	if err = ours.SetReadDeadline(time.Now().Add(startTimeout)); err == nil {
		_, _, err = p.conn.Read()
	}
	if err != nil {
		return nil, fmt.Errorf("a %s worker didn't start: %w", engine, p.failure(err))
	}
	return p, ours.SetReadDeadline(time.Time{})
}

func (p *process) alive() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// kill ends the process and waits for it. It may be called more than once.
func (p *process) kill() {
	_ = p.cmd.Process.Kill()
	_ = p.socket.Close()
	<-p.exited
}

// failure ends a process that has gone wrong, and adds what it said to err.
func (p *process) failure(err error) error {
	p.kill()
	return fmt.Errorf("%w (%s) %s", err, p.cmd.ProcessState, bytes.TrimSpace(p.stderr))
}

// allowMemory lets the process allocate this much in all, for its compiler, tables and files too. The
// cap is never lowered, since Go's heap still counts against it after being returned to the system.
func (p *process) allowMemory(size uint64) error {
	if size <= p.allowed {
		return nil
	}
	p.allowed = size
	return confine.AllowMemory(p.cmd.Process.Pid, size)
}
