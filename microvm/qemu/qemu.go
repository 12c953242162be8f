// Package qemu runs VMs on QEMU's microvm machine, with KVM or emulated.
//
// QEMU is given everything as an open file, and so needs no path and listens
// on no socket. Under root each VM gets a uid and a network namespace of its own.
package qemu

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"syscall"

	"github.com/rung/rung/microvm/vmm"
)

const program = "qemu-system-x86_64"

// translationCacheMB bounds the code that emulation generates. QEMU's own bound is 1 GiB.
const translationCacheMB = 128

// Driver is a vmm.VMM.
type Driver struct {
	path, version string
	// tscKHz is set only under emulation.
	tscKHz int
	// groups open /dev/kvm to a VM's uid.
	groups   []uint32
	memories memories
}

// Find finds QEMU on PATH. It starts no VM.
func Find(ctx context.Context, emulated bool) (*Driver, error) {
	path, err := exec.LookPath(program)
	if err != nil {
		return nil, errors.New(program + " isn't on PATH; install the package qemu-system-x86")
	}
	said, err := exec.CommandContext(ctx, path, "--version").Output()
	version := regexp.MustCompile(`version (\d+\.\d+\S*).*`).FindSubmatch(said)
	if version == nil {
		return nil, errors.Join(fmt.Errorf("%s --version gave %.100q", path, said), err)
	}
	d := &Driver{path: path, version: string(version[1]), memories: memories{loaded: map[string]*memory{}}}
	if emulated {
		d.tscKHz, err = vmm.TSCRate()
	} else if os.Geteuid() == 0 {
		d.groups, err = kvmGroups()
	}
	if err != nil {
		return nil, err
	}
	return d, nil
}

func kvmGroups() ([]uint32, error) {
	var device syscall.Stat_t
	switch err := syscall.Stat(vmm.KVMDevice, &device); {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", vmm.KVMDevice, err)
	case device.Mode&0o006 == 0o006:
		return nil, nil
	case device.Mode&0o060 == 0o060 && device.Gid != 0:
		return []uint32{device.Gid}, nil
	}
	return nil, fmt.Errorf("only root may open %s, and QEMU runs unprivileged; give it the group kvm and mode 0660", vmm.KVMDevice)
}

func (d *Driver) emulated() bool { return d.tscKHz != 0 }

// Name implements vmm.VMM.
func (d *Driver) Name() string {
	if d.emulated() {
		return "QEMU " + d.version + ", emulated"
	}
	return "QEMU " + d.version + " on KVM"
}

// Key implements vmm.VMM.
func (d *Driver) Key() string {
	host := vmm.HostKey()
	// The counter's rate is measured at each boot of the host, and differs in its last digits.
	return fmt.Sprint(d.Name(), d.tscKHz/1000, d.machineArgs(vmm.Config{}), d.kernelArgs(), host)
}

// Footprint implements vmm.VMM. A page that the snapshot lacks is charged
// twice when first written: as a shared page of zeros, and as its copy.
func (d *Driver) Footprint(memoryMB int64) int64 {
	return 2*memoryMB + translationCacheMB + 256
}
