// Command kvmhost runs the microVM rung's tests on Firecracker where KVM doesn't
// work, inside an emulated machine whose emulated AMD-V gives it a KVM of its
// own. scripts/test-firecracker calls it. Times taken there mean nothing.
//
//	kvmhost -needed            exits with 0 if this host has no usable KVM
//	kvmhost DIR [TEST FLAGS]   DIR has tests.sh, the programs that it names, firecracker and jailer
package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"

	"github.com/rung/rung/image"
	"github.com/rung/rung/image/debian"
	"github.com/rung/rung/internal/cachedir"
	"github.com/rung/rung/internal/child"
	"github.com/rung/rung/microvm/boot"
	"github.com/rung/rung/microvm/vmm"
)

//go:embed init.sh
var initScript []byte

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	var err error
	switch {
	case len(os.Args) < 2:
		err = errors.New("use scripts/test-firecracker")
	case os.Args[1] != "-needed":
		err = run(ctx, os.Args[1], os.Args[2:])
	case vmm.CheckKVM() == nil:
		err = errors.New("this host has KVM")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "kvmhost:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, dir string, args []string) error {
	cache, err := cachedir.Default()
	if err != nil {
		return err
	}
	progress := func(step string) { fmt.Fprintln(os.Stderr, step) }
	img, err := image.Open(cache, dir).EnsureDefault(ctx, progress)
	if err != nil {
		return err
	}
	guestKernel, err := boot.EnsureKernel(ctx, cache, progress)
	if err != nil {
		return err
	}
	host := filepath.Join(cache, "kvmhost", cachedir.Key(string(initScript), boot.Release))
	if err := cachedir.Ensure(ctx, host, func(tmp string) error { return buildHost(ctx, tmp) }); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, "args"), []byte(strings.Join(args, "\x00")), 0o644); err != nil {
		return err
	}
	disk, status := filepath.Join(dir, "disk.tar"), filepath.Join(dir, "status")
	inCache := func(path string) string { return strings.TrimPrefix(path, cache+"/") }
	err = child.Run(exec.CommandContext(ctx, "tar", "-chf", disk, "--owner=0", "--group=0",
		"-C", dir, "args", "tests.sh", "microvm.test", "rung.test", "rung", "rung-guest", "firecracker", "jailer",
		"-C", cache, inCache(filepath.Dir(img.Path)), inCache(guestKernel.Dir)))
	if err != nil {
		return err
	}
	progress("starting the emulated host")
	if err := emulate(ctx, host, status, img.Path, disk); err != nil {
		return err
	}
	if code, _ := os.ReadFile(status); strings.TrimSpace(string(code)) != "0" {
		return errors.New("the tests failed, or never ended")
	}
	return nil
}

// buildHost leaves a kernel with KVM, and its initrd, in dir.
func buildHost(ctx context.Context, dir string) error {
	root := filepath.Join(dir, "packages")
	defer func() { _ = os.RemoveAll(root) }()
	for _, name := range []string{boot.Package, "busybox-static"} {
		if _, err := debian.Unpack(ctx, boot.Release, name, root); err != nil {
			return err
		}
	}
	script := filepath.Join(root, "init")
	if err := errors.Join(os.WriteFile(script, initScript, 0o755), boot.Extract(root, dir, "virtio_pci", "virtio_blk", "erofs", "kvm_amd")); err != nil {
		return err
	}
	return boot.Kernel{Dir: dir}.WriteInitrd(filepath.Join(dir, "initrd"), script, filepath.Join(root, "usr/bin/busybox"))
}

func emulate(ctx context.Context, host, status string, disks ...string) error {
	khz, err := vmm.TSCRate()
	if err != nil {
		return err
	}
	escaped := strings.NewReplacer(",", ",,").Replace
	args := []string{
		"-nodefaults", "-no-user-config", "-display", "none", "-no-reboot", "-sandbox", "on",
		"-machine", "q35", "-accel", "tcg", "-cpu", "max,la57=off", "-m", "8G", "-serial", "stdio", "-serial", "file:" + status,
		"-kernel", boot.Kernel{Dir: host}.Path(), "-initrd", filepath.Join(host, "initrd"),
		// The tick is periodic, since a host that lost one timer interrupt around its guest's exits would sleep for ever.
		"-append", fmt.Sprint("console=ttyS0 quiet panic=-1 nohz=off highres=off nowatchdog rcupdate.rcu_cpu_stall_suppress=1 no_timer_check ",
			"mitigations=off init_on_alloc=0 tsc=reliable tsc_early_khz=", khz),
	}
	for _, disk := range disks {
		args = append(args, "-drive", "if=virtio,format=raw,readonly=on,file.locking=off,file.filename="+escaped(disk))
	}
	cmd := exec.CommandContext(ctx, "qemu-system-x86_64", args...)
	cmd.Stdout = os.Stdout
	return child.Run(cmd)
}
