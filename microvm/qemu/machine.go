package qemu

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/rung/rung/internal/socketpair"
	"github.com/rung/rung/microvm/vmm"
)

type machine struct {
	process *vmm.Process
	monitor *monitor
	channel socketpair.End
	ram     *os.File
	// kept is true if ram is a copy of the snapshot that the VM has to itself.
	kept bool
}

// Boot implements vmm.VMM.
func (d *Driver) Boot(_ context.Context, config vmm.Config) (vmm.VM, error) {
	ram, err := newRAM()
	if err != nil {
		return nil, err
	}
	m, err := d.start(config, d.bootArgs(config), ram, func() { _ = ram.Close() }, config.Disk, config.Kernel, config.Initrd)
	if err != nil {
		return nil, err
	}
	return m, nil
}

// Restore implements vmm.VMM.
func (d *Driver) Restore(ctx context.Context, config vmm.Config, dir string) (vmm.VM, error) {
	state, err := os.Open(filepath.Join(dir, vmm.StateFile))
	if err != nil {
		return nil, err
	}
	defer state.Close()
	hold := d.memories.hold
	if config.Kept {
		hold = ownCopy
	}
	ram, release, err := hold(filepath.Join(dir, vmm.MemoryFile))
	if err != nil {
		return nil, err
	}
	m, err := d.start(config, restoreArgs(config), ram, release, config.Disk)
	if err != nil {
		return nil, err
	}
	err = m.monitor.within(ctx, func() error {
		if err := m.monitor.migrate("migrate-incoming", state); err != nil {
			return err
		}
		return m.monitor.call("cont", object{})
	})
	if err != nil {
		return nil, m.process.Abandon(err)
	}
	return m, nil
}

// start gives QEMU ram and the files at paths, as its descriptors from memoryFD on.
// It calls release once ram is no longer needed.
func (d *Driver) start(config vmm.Config, args []string, ram *os.File, release func(), paths ...string) (*machine, error) {
	cmd := exec.Command(d.path, append(d.machineArgs(config), args...)...)
	if os.Geteuid() == 0 {
		uid := vmm.NewUID()
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Credential: &syscall.Credential{Uid: uid, Gid: uid, Groups: d.groups},
			Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWIPC,
		}
	}
	var ours, theirs closers
	cleanUp := func() {
		ours.close()
		release()
	}
	defer func() { theirs.close() }()
	var sockets [2]socketpair.End
	for i := range sockets {
		conn, peer, err := socketpair.New()
		if err != nil {
			cleanUp()
			return nil, err
		}
		sockets[i], cmd.ExtraFiles = conn, append(cmd.ExtraFiles, peer)
		ours, theirs = append(ours, conn), append(theirs, peer)
	}
	cmd.ExtraFiles = append(cmd.ExtraFiles, ram)
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			cleanUp()
			return nil, err
		}
		theirs, cmd.ExtraFiles = append(theirs, file), append(cmd.ExtraFiles, file)
	}
	process, err := vmm.Start(cmd, cleanUp)
	if err != nil {
		return nil, err
	}
	// It can't join by itself under its own uid. No program reaches its guest before this returns.
	if err := config.Cgroup.Add(process.PID()); err != nil {
		return nil, process.Abandon(err)
	}
	return &machine{process: process, monitor: newMonitor(sockets[0].UnixConn), channel: sockets[1], ram: ram, kept: config.Kept}, nil
}

type closers []io.Closer

func (cs closers) close() {
	for _, c := range cs {
		_ = c.Close()
	}
}

func (m *machine) Process() *vmm.Process { return m.process }

// Dial lends a duplicate, so that the guest never sees its port disconnect.
// Such news travels apart from the data, and a clone could get it late.
func (m *machine) Dial(context.Context) (io.ReadWriteCloser, error) {
	return m.channel.Lend()
}

func (m *machine) Memory() int64 {
	private, _ := m.process.PrivateMemory()
	if m.kept {
		private += allocated(m.ram)
	}
	return private
}

func (m *machine) Continue(ctx context.Context) error {
	return m.monitor.within(ctx, func() error { return m.monitor.call("cont", object{}) })
}

func (m *machine) Snapshot(ctx context.Context, dir string) error {
	state, err := os.Create(filepath.Join(dir, vmm.StateFile))
	if err != nil {
		return err
	}
	defer state.Close()
	if err := m.monitor.within(ctx, func() error { return m.monitor.migrate("migrate", state) }); err != nil {
		return err
	}
	return vmm.SaveSparse(filepath.Join(dir, vmm.MemoryFile), m.ram)
}
