package vmm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/rung/rung/internal/child"
)

// Process is a running VMM, and the last of what it and its guest said.
type Process struct {
	cmd          *exec.Cmd
	console, log child.Tail
	done         chan struct{}
}

// Start starts a VMM whose stdout is the guest's console. It inherits no
// environment, and dies with this process. After it has ended, cleanUp runs.
func Start(cmd *exec.Cmd, cleanUp func()) (*Process, error) {
	p := &Process{cmd: cmd, done: make(chan struct{})}
	cmd.Env, cmd.Dir = []string{}, "/"
	cmd.Stdout, cmd.Stderr = &p.console, &p.log
	cmd.WaitDelay = 5 * time.Second
	if err := child.Start(cmd); err != nil {
		cleanUp()
		return nil, err
	}
	go func() {
		_ = cmd.Wait()
		cleanUp()
		close(p.done)
	}()
	return p, nil
}

// PID is that of the process that was started.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Done is closed once the VMM has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Kill ends the VMM, and waits for that.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill()
	<-p.done
}

// Bound returns a context that also ends with the VMM.
func (p *Process) Bound(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		select {
		case <-p.done:
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}

// Report says whether the VMM lives, and what it and the guest last said.
// Their words are quoted, since a guest may have chosen them.
func (p *Process) Report() string { return p.report(p.state()) }

// Abandon kills a VMM that has failed, and adds its Report to the error.
func (p *Process) Abandon(err error) error {
	state := p.state()
	p.Kill() // Only after this has all of its output been read.
	return fmt.Errorf("%w (%s)", err, p.report(state))
}

func (p *Process) state() string {
	select {
	case <-p.done:
		return "the VMM ended with " + p.cmd.ProcessState.String()
	case <-time.After(200 * time.Millisecond): // A dying process closes its sockets before it can be reaped.
		return "the VMM was still running"
	}
}

func (p *Process) report(state string) string {
	return fmt.Sprintf("%s; its last output: %q; the guest's console: %q", state, p.log.String(), p.console.String())
}

// PrivateMemory is how many bytes the VMM's processes share with no other VM:
// their own heaps, and the pages that the guest has written.
func (p *Process) PrivateMemory() (int64, error) {
	return privateMemory(strconv.Itoa(p.PID()))
}

func privateMemory(pid string) (int64, error) {
	status, err := os.ReadFile("/proc/" + pid + "/status")
	if err != nil {
		return 0, err
	}
	var total int64
	for line := range strings.Lines(string(status)) {
		if fields := strings.Fields(line); len(fields) == 3 && (fields[0] == "RssAnon:" || fields[0] == "VmPTE:") {
			kib, _ := strconv.ParseInt(fields[1], 10, 64)
			total += kib << 10
		}
	}
	children, err := os.ReadFile("/proc/" + pid + "/task/" + pid + "/children")
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return 0, err
	}
	for _, pid := range strings.Fields(string(children)) {
		bytes, err := privateMemory(pid)
		if err != nil {
			return 0, err
		}
		total += bytes
	}
	return total, nil
}
