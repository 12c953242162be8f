package qemu

import (
	"fmt"
	"strings"

	"github.com/rung/rung/guest/agent/vm/abi"
	"github.com/rung/rung/microvm/vmm"
)

// The descriptors that QEMU inherits. A clone has no kernel or initrd.
const (
	monitorFD = 3 + iota
	channelFD
	memoryFD
	diskFD
	kernelFD
	initrdFD
)

func inherited(fd int) string { return fmt.Sprint("/proc/self/fd/", fd) }

// machineArgs describe what a template and its clones have in common.
func (d *Driver) machineArgs(config vmm.Config) []string {
	accel, cpu, cpus := "kvm", "host,-vmx,-svm", config.CPUs
	if d.emulated() {
		// A second vCPU, once its thread is starved, leaves the first spinning for it.
		accel, cpu, cpus = fmt.Sprint("tcg,thread=single,tb-size=", translationCacheMB), emulatedCPU, 1
	}
	return []string{
		"-nodefaults", "-no-user-config", "-display", "none", "-no-reboot",
		"-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny",
		"-machine", "microvm,acpi=on,pit=on,pic=on,rtc=on,memory-backend=ram",
		// SeaBIOS, the default on some hosts, keeps its ACPI tables where QEMU then loads the initrd, and the guest hangs.
		"-bios", "qboot.rom",
		"-accel", accel, "-cpu", cpu, "-smp", fmt.Sprint(cpus), "-m", fmt.Sprint(config.MemoryMB),
		"-chardev", fmt.Sprint("socket,id=monitor,fd=", monitorFD), "-mon", "monitor,mode=control",
		"-serial", "stdio",
		"-drive", "if=none,id=image,format=raw,readonly=on,file.locking=off,file.filename=" + inherited(diskFD),
		"-device", "virtio-blk-device,drive=image",
		"-chardev", fmt.Sprint("socket,id=channel,fd=", channelFD),
		"-device", "virtio-serial-device,max_ports=2",
		"-device", "virtserialport,chardev=channel,nr=1",
	}
}

// emulatedCPU is x86-64-v2, which current wheels need. Wider vectors, five-level
// paging and the rest of what QEMU can emulate only slow it. It is a real
// model, since OpenBLAS picks its instructions by the model and not the features.
const emulatedCPU = "Nehalem,+rdrand"

func memoryArgs(config vmm.Config, share string) []string {
	return []string{"-object", fmt.Sprintf("memory-backend-file,id=ram,size=%dM,mem-path=%s,share=%s", config.MemoryMB, inherited(memoryFD), share)}
}

func (d *Driver) kernelArgs() []string {
	args := []string{"reboot=t", abi.ChannelVariable + "=" + abi.Serial}
	if d.emulated() {
		// Nothing may depend on how fast the CPU seems to be, and emulation has no secrets to keep.
		args = append(args, "tsc=reliable", "no_timer_check", "mitigations=off", "init_on_alloc=0")
	}
	return args
}

func (d *Driver) bootArgs(config vmm.Config) []string {
	kernelArgs := d.kernelArgs()
	if d.emulated() {
		kernelArgs = append(kernelArgs, fmt.Sprint("tsc_early_khz=", d.tscKHz))
	}
	return append(memoryArgs(config, "on"), "-kernel", inherited(kernelFD), "-initrd", inherited(initrdFD),
		"-append", strings.Join(append(kernelArgs, config.KernelArgs...), " "))
}

// restoreArgs name the one ROM that -kernel adds, so that a clone needn't load the kernel.
func restoreArgs(config vmm.Config) []string {
	share := "off"
	if config.Kept {
		share = "on"
	}
	return append(memoryArgs(config, share), "-option-rom", "pvh.bin", "-incoming", "defer")
}
