package gvisor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/guest/protocol"
	"github.com/rung/rung/gvisor/runsc"
	"github.com/rung/rung/internal/cgroup"
	"github.com/rung/rung/internal/child"
	"github.com/rung/rung/internal/socketpair"
	"github.com/rung/rung/warmpool/linuxtier"
)

const (
	// overheadMB is added to a memory limit, for runsc, gVisor's kernel and the agent.
	overheadMB = 32
	// spareThreads is what those three may use, besides the threads that serve the program's processes.
	spareThreads = 256
	// maxPIDs is the most that the kernel accepts.
	maxPIDs = 1 << 22
	// reapPatience is how long runsc has to reap a killed sandbox, before it is killed too.
	reapPatience = 5 * time.Second
)

// machine is one runsc sandbox. It implements linuxtier.Machine.
type machine struct {
	plan      linuxtier.Plan
	container *runsc.Container
	cmd       *exec.Cmd
	channel   socketpair.End
	said      child.Tail
	done      chan struct{}
	// limits are those in force, which are zero for a template.
	limits cgroup.Limits
}

// start runs runsc in the foreground, so that the sandbox dies with it, and it with the server.
func (b *backend) start(plan linuxtier.Plan, verb string, args ...string) (linuxtier.Machine, error) {
	var first cgroup.Limits
	if plan.Limits != nil {
		first = hostLimits(*plan.Limits, plan.Size)
	}
	// runsc gives the guest as many CPUs as this quota has.
	first.CPUs = float64(plan.Size.CPUs)
	if err := plan.Cgroup.Set(first); err != nil {
		return nil, err
	}
	if err := os.Symlink(plan.Image.Path, filepath.Join(plan.Dir, imageLink)); err != nil {
		return nil, err
	}
	ours, theirs, err := socketpair.New()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	container, err := b.runsc.Bundle(plan.Dir, plan.ID, agentSpec(plan.Image, b.agentDisk))
	if err != nil {
		return nil, errors.Join(err, ours.Close())
	}
	m := &machine{plan: plan, container: container, channel: ours, done: make(chan struct{})}
	m.cmd = container.Start(context.Background(), verb, append(args, fmt.Sprintf("--pass-fd=4:%d", protocol.ChannelFD))...)
	m.cmd.ExtraFiles = append(m.cmd.ExtraFiles, theirs)
	m.cmd.Stderr, m.cmd.WaitDelay = &m.said, time.Second
	plan.Cgroup.Enclose(m.cmd)
	if err := child.Start(m.cmd); err != nil {
		return nil, errors.Join(err, ours.Close(), container.Close())
	}
	go func() {
		defer close(m.done)
		_ = m.cmd.Wait() // Err reads the state.
	}()
	return m, nil
}

// Channel gives out a copy of the socket. The agent would exit at the end of
// its stream, so the original stays open through a checkpoint, until Destroy.
func (m *machine) Channel(context.Context) (io.ReadWriteCloser, error) {
	return m.channel.Lend()
}

func (m *machine) Checkpoint(ctx context.Context, dir string) error {
	// What is written is charged to the sandbox until it is on disk, and a small quota would slow the writing.
	if err := m.plan.Cgroup.Set(cgroup.Limits{MemoryBytes: 2 * m.limits.MemoryBytes, CPUs: float64(m.plan.Size.CPUs)}); err != nil {
		return err
	}
	// A compressed snapshot takes several times as long to restore. Unless it is left running, a sandbox ends even if this fails.
	err := child.Run(m.container.Command(ctx, "checkpoint", "--compression=none", "--leave-running", "--image-path="+dir))
	if err != nil && strings.Contains(err.Error(), syscall.ENOSPC.Error()) {
		return fmt.Errorf("saving a snapshot: %w", syscall.ENOSPC)
	}
	return err
}

// Continue has nothing to do, as a checkpoint leaves the sandbox running.
func (m *machine) Continue(context.Context) error { return nil }

func hostLimits(limits api.Limits, size linuxtier.Size) cgroup.Limits {
	return cgroup.Limits{
		MemoryBytes: (limits.MemoryMB + overheadMB) << 20,
		CPUs:        limits.CPUs,
		// Only a backstop, since reaching it kills the sandbox: the agent's RLIMIT_NPROC comes first.
		// Each process in the guest takes a host process, with up to a thread for each CPU.
		PIDs: min(limits.Processes*(size.CPUs+2)+spareThreads, maxPIDs),
	}
}

func (m *machine) Limit(limits api.Limits) error {
	m.limits = hostLimits(limits, m.plan.Size)
	err := m.plan.Cgroup.Set(m.limits)
	if errors.Is(err, syscall.EBUSY) {
		return linuxtier.ErrTooSmall
	}
	return err
}

func (m *machine) Usage() linuxtier.Usage {
	g := m.plan.Cgroup
	return linuxtier.Usage{CPU: g.CPUTime(), Memory: g.Memory(), PeakMemory: g.PeakMemory(), OOMKilled: g.OOMKilled()}
}

func (m *machine) Done() <-chan struct{} { return m.done }

func (m *machine) Err() error {
	return fmt.Errorf("runsc ended with %s: %s", m.cmd.ProcessState, m.said.String())
}

func (m *machine) Destroy() error {
	// Killing the sandbox first lets runsc reap it, where killing runsc would leave that to init.
	if m.container.Kill() {
		// A small quota would slow the exit down.
		_ = m.plan.Cgroup.Set(cgroup.Limits{CPUs: float64(m.plan.Size.CPUs)})
		select {
		case <-m.done:
		case <-time.After(reapPatience):
		}
	}
	_ = m.cmd.Process.Kill()
	<-m.done
	_ = m.channel.Close()
	return m.container.Close()
}
