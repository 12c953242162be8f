package microvm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/internal/cachedir"
	"github.com/rung/rung/internal/cgroup"
	"github.com/rung/rung/microvm/boot"
	"github.com/rung/rung/microvm/firecracker"
	"github.com/rung/rung/microvm/qemu"
	"github.com/rung/rung/microvm/vmm"
	"github.com/rung/rung/warmpool/linuxtier"
)

// way is a VMM and what it runs on.
type way string

const (
	onFirecracker way = "Firecracker"
	onQEMU        way = "QEMU on KVM"
	emulated      way = "emulated QEMU"
)

// kernelArgs are those of every guest.
var kernelArgs = []string{
	"console=ttyS0", "quiet", "panic=-1", "oops=panic", "pci=off", "cryptomgr.notests", "audit=0", "lsm=yama,landlock",
	// A guest can be paused or starved for any length of time, and must not take that for a hang.
	"nowatchdog", "rcupdate.rcu_cpu_stall_suppress=1", "workqueue.watchdog_thresh=0", "tsc=nowatchdog",
	// A clone pays for each page that it touches, so it touches small ones.
	"transparent_hugepage=never",
}

// maxVMMThreads is above a VMM's vCPUs and its threads for disk reads.
const maxVMMThreads = 256

// backend is a linuxtier.Backend.
type backend struct {
	options Options
	way     way

	// Prepare sets the rest.
	vmm            vmm.VMM
	kernel, initrd string
}

func (b *backend) Prepare(ctx context.Context, host linuxtier.Host, progress func(string)) (linuxtier.Traits, error) {
	err := b.options.Validate()
	if err != nil {
		return linuxtier.Traits{}, err
	}
	if b.vmm, err = b.find(ctx, host); err != nil {
		return linuxtier.Traits{}, cmp.Or(ctx.Err(), linuxtier.Lack(fmt.Errorf("%s: %w", b.way, err)))
	}
	kernel, err := findKernel(ctx, host, progress)
	if err != nil {
		return linuxtier.Traits{}, err
	}
	b.kernel, b.initrd = kernel.Path(), filepath.Join(host.Dir, "initrd")
	if err := kernel.WriteInitrd(b.initrd, host.AgentPath); err != nil {
		return linuxtier.Traits{}, err
	}
	traits := linuxtier.Traits{
		Backend:  b.vmm.Name(),
		Key:      cachedir.Key(b.vmm.Key(), filepath.Base(kernel.Dir), kernel.Version, fmt.Sprint(kernelArgs)),
		Patience: cmp.Or(b.options.BootTimeout, 30*time.Second), KeptApart: b.way != onFirecracker,
	}
	if b.way == emulated {
		traits.StandIn, traits.Patience = api.StandInEmulated, cmp.Or(b.options.BootTimeout, 5*time.Minute)
	}
	return traits, nil
}

// find says all that is missing at once, so that an operator needs only one try.
func (b *backend) find(ctx context.Context, host linuxtier.Host) (vmm.VMM, error) {
	if runtime.GOARCH != "amd64" {
		return nil, errors.New("microVMs need an x86-64 host")
	}
	switch b.way {
	case onFirecracker:
		driver, err := firecracker.Find(ctx, b.options.FirecrackerPath, b.options.JailerPath, host.Dir)
		return driver, errors.Join(vmm.CheckKVM(), err)
	case onQEMU:
		if err := vmm.CheckKVM(); err != nil {
			return nil, err
		}
	}
	return qemu.Find(ctx, b.way == emulated)
}

func findKernel(ctx context.Context, host linuxtier.Host, progress func(string)) (boot.Kernel, error) {
	if host.Install {
		return boot.EnsureKernel(ctx, host.CacheDir, progress)
	}
	kernel, err := boot.CachedKernel(host.CacheDir)
	if err != nil {
		err = fmt.Errorf("the guests' kernel is missing: %w", linuxtier.ErrNotSetUp)
	}
	return kernel, err
}

func (b *backend) Boot(ctx context.Context, plan linuxtier.Plan) (linuxtier.Machine, error) {
	return b.start(plan, func(config vmm.Config) (vmm.VM, error) { return b.vmm.Boot(ctx, config) })
}

func (b *backend) Restore(ctx context.Context, plan linuxtier.Plan, snapshot string) (linuxtier.Machine, error) {
	return b.start(plan, func(config vmm.Config) (vmm.VM, error) { return b.vmm.Restore(ctx, config, snapshot) })
}

func (b *backend) start(plan linuxtier.Plan, start func(vmm.Config) (vmm.VM, error)) (linuxtier.Machine, error) {
	if info, err := os.Stat(plan.Image.Path); err != nil {
		return nil, err
	} else if os.Geteuid() == 0 && info.Mode()&0o004 == 0 {
		return nil, fmt.Errorf("a VM's uid can't read %s; give it mode 0444", plan.Image.Path)
	}
	limits := cgroup.Limits{MemoryBytes: b.vmm.Footprint(plan.Size.MemoryMB) << 20, PIDs: maxVMMThreads}
	if plan.Limits != nil {
		limits.CPUs = plan.Limits.CPUs + vmmCPUs
	}
	if err := plan.Cgroup.Set(limits); err != nil {
		return nil, err
	}
	vm, err := start(vmm.Config{
		Dir: plan.Dir, Cgroup: plan.Cgroup, MemoryMB: plan.Size.MemoryMB, CPUs: int(plan.Size.CPUs),
		Kernel: b.kernel, Initrd: b.initrd, Disk: plan.Image.Path, KernelArgs: kernelArgs,
		Kept: plan.Kept, Transient: plan.Limits != nil,
	})
	if err != nil {
		return nil, err
	}
	return &machine{vm: vm, cgroup: plan.Cgroup, footprint: limits.MemoryBytes}, nil
}

// Sweep has nothing to undo: VMMs die with their server, and a jail's mounts with its namespace.
func (b *backend) Sweep(string) error { return nil }
