package firecracker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/firecracker-microvm/firecracker-go-sdk/client/models"

	"github.com/rung/rung/guest/agent/vm/abi"
	"github.com/rung/rung/microvm/vmm"
)

type machine struct {
	jail    jail
	process *vmm.Process
}

// Boot implements vmm.VMM.
func (d *Driver) Boot(ctx context.Context, config vmm.Config) (vmm.VM, error) {
	files := map[string]string{diskFile: config.Disk, kernelFile: config.Kernel, initrdFile: config.Initrd}
	return d.start(ctx, config, files, func(c control, ctx context.Context) error { return c.boot(ctx, config) })
}

// Restore implements vmm.VMM.
func (d *Driver) Restore(ctx context.Context, config vmm.Config, dir string) (vmm.VM, error) {
	files := map[string]string{diskFile: config.Disk}
	for _, name := range []string{vmm.StateFile, vmm.MemoryFile} {
		files[name] = filepath.Join(dir, name)
	}
	return d.start(ctx, config, files, control.restore)
}

func (d *Driver) start(ctx context.Context, config vmm.Config, files map[string]string, begin func(control, context.Context) error) (vmm.VM, error) {
	jail, process, err := d.startJail(config, files)
	if err != nil {
		return nil, err
	}
	ctx, cancel := process.Bound(ctx)
	defer cancel()
	if err := begin(newControl(ctx, jail), ctx); err != nil {
		return nil, process.Abandon(err)
	}
	return &machine{jail, process}, nil
}

func (m *machine) Process() *vmm.Process { return m.process }

// Dial tries until the agent listens. Before that, Firecracker hangs up.
func (m *machine) Dial(ctx context.Context) (io.ReadWriteCloser, error) {
	ctx, cancel := m.process.Bound(ctx)
	defer cancel()
	return poll(ctx, func() (net.Conn, error) {
		conn, err := m.jail.dial(ctx, vsockSocket)
		if err != nil {
			return nil, err
		}
		stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
		if err = connect(conn, abi.VsockPort); !stop() {
			err = context.Cause(ctx)
		}
		if err != nil {
			_ = conn.Close()
			return nil, err
		}
		return conn, nil
	})
}

// connect asks for a port in the guest. It reads the answer byte by byte, since the agent's own bytes follow.
func connect(conn io.ReadWriter, port int) error {
	if _, err := fmt.Fprintf(conn, "CONNECT %d\n", port); err != nil {
		return err
	}
	var line [32]byte
	for i := range line {
		if _, err := io.ReadFull(conn, line[i:i+1]); err != nil {
			return fmt.Errorf("the agent isn't listening: %w", err)
		}
		if line[i] == '\n' && strings.HasPrefix(string(line[:i]), "OK ") {
			return nil
		}
	}
	return fmt.Errorf("vsock answered %q", line)
}

func (m *machine) Snapshot(ctx context.Context, dir string) error {
	ctx, cancel := m.process.Bound(ctx)
	defer cancel()
	for _, name := range []string{vmm.StateFile, vmm.MemoryFile} {
		defer os.Remove(m.saved(name))
	}
	if err := newControl(ctx, m.jail).snapshot(ctx); err != nil {
		return err
	}
	return errors.Join(m.copyOut(vmm.StateFile, dir), m.copyOut(vmm.MemoryFile, dir))
}

func (m *machine) Continue(ctx context.Context) error {
	ctx, cancel := m.process.Bound(ctx)
	defer cancel()
	return newControl(ctx, m.jail).setState(ctx, models.VMStateResumed)
}

func (m *machine) Memory() int64 {
	private, _ := m.process.PrivateMemory()
	return private
}

func (m *machine) saved(name string) string { return filepath.Join(string(m.jail), savedPrefix+name) }

// copyOut leaves the jail's uid no hold on the copy.
func (m *machine) copyOut(name, dir string) error {
	file, err := os.OpenFile(m.saved(name), os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return errors.Join(fmt.Errorf("the saved %s is no regular file", name), err)
	}
	return vmm.SaveSparse(filepath.Join(dir, name), file)
}
