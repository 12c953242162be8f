package microvm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/internal/cgroup"
	"github.com/rung/rung/microvm/vmm"
	"github.com/rung/rung/warmpool/linuxtier"
)

// vmmCPUs is what a VM may use beyond its program's limit, for its kernel, its agent and its devices.
const vmmCPUs = 0.5

// lastWords is how long a guest that has hung up may go on writing to its console.
const lastWords = 10 * time.Second

// machine is a linuxtier.Machine.
type machine struct {
	vm     vmm.VM
	cgroup cgroup.Group
	// footprint is the cgroup's memory limit.
	footprint int64
}

func (m *machine) Channel(ctx context.Context) (io.ReadWriteCloser, error) {
	conn, err := m.vm.Dial(ctx)
	if err != nil {
		return nil, m.vm.Process().Abandon(err)
	}
	return channel{conn, m.vm.Process()}, nil
}

// channel holds back the news of its end until the VMM has ended too, so that Err can say why.
type channel struct {
	io.ReadWriteCloser
	process *vmm.Process
}

func (c channel) Read(p []byte) (int, error) {
	n, err := c.ReadWriteCloser.Read(p)
	if err != nil && !errors.Is(err, net.ErrClosed) {
		select {
		case <-c.process.Done():
		case <-time.After(lastWords):
			c.process.Kill()
		}
	}
	return n, err
}

func (m *machine) Checkpoint(ctx context.Context, dir string) error {
	// What is written is charged to the VM until it is on disk.
	if err := m.cgroup.Set(cgroup.Limits{MemoryBytes: 2 * m.footprint}); err != nil {
		return err
	}
	switch err := m.vm.Snapshot(ctx, dir); {
	case err == nil:
		return nil
	case strings.Contains(strings.ToLower(err.Error()), syscall.ENOSPC.Error()): // A VMM gives only the words.
		return fmt.Errorf("saving a snapshot: %w", syscall.ENOSPC)
	default:
		return fmt.Errorf("%w (%s)", err, m.vm.Process().Report())
	}
}

func (m *machine) Continue(ctx context.Context) error {
	return errors.Join(m.cgroup.Set(cgroup.Limits{MemoryBytes: m.footprint}), m.vm.Continue(ctx))
}

// Limit backs up the exact limits, which the guest sets. Its RAM already bounds its memory.
func (m *machine) Limit(limits api.Limits) error {
	return m.cgroup.Set(cgroup.Limits{CPUs: limits.CPUs + vmmCPUs})
}

// Usage never reports a kill for memory. A program's is seen in the guest, and a VMM's is a fault of the rung.
func (m *machine) Usage() linuxtier.Usage {
	return linuxtier.Usage{CPU: m.cgroup.CPUTime(), Memory: m.vm.Memory()}
}

func (m *machine) Done() <-chan struct{} { return m.vm.Process().Done() }

func (m *machine) Err() error {
	report := m.vm.Process().Report()
	if m.cgroup.OOMKilled() {
		report = "the host ran out of memory for it; " + report
	}
	return errors.New(report)
}

func (m *machine) Destroy() error {
	m.vm.Process().Kill()
	return nil
}
