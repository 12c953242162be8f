package vmm

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

// KVMDevice is where the kernel offers KVM.
const KVMDevice = "/dev/kvm"

// cpuInfo returns a field of /proc/cpuinfo for the first CPU, or "".
func cpuInfo(field string) string {
	info, _ := os.ReadFile("/proc/cpuinfo")
	for line := range strings.Lines(string(info)) {
		if name, value, _ := strings.Cut(line, ":"); strings.TrimSpace(name) == field {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// CheckKVM says why KVM is sure not to work, without starting a VM. Only a
// guest that answers shows that it does.
func CheckKVM() error {
	device, err := os.OpenFile(KVMDevice, os.O_RDWR, 0)
	switch {
	case errors.Is(err, os.ErrNotExist):
		return errors.New("this host has no " + KVMDevice + "; turn on (nested) virtualization")
	case errors.Is(err, os.ErrPermission):
		return fmt.Errorf("%w; add this user to the group kvm", err)
	case err != nil:
		return err
	}
	_ = device.Close()
	// Software KVMs such as PVM make VMs, in which a stock kernel then spins.
	flags := strings.Fields(cpuInfo("flags"))
	if !slices.Contains(flags, "vmx") && !slices.Contains(flags, "svm") {
		return errors.New(KVMDevice + " has neither VT-x nor AMD-V behind it, and can't run a stock kernel; turn on (nested) virtualization")
	}
	return nil
}

// HostKey names what a snapshot takes from its host: the CPU and the kernel.
func HostKey() string {
	release, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	parts := []string{string(release)}
	for _, field := range []string{"vendor_id", "cpu family", "model", "stepping", "microcode", "flags"} {
		parts = append(parts, cpuInfo(field))
	}
	return strings.Join(parts, "|")
}

// TSCRate is the rate of the counter that an emulated guest reads as its own.
// A guest that measures it against emulated timers fails, or gets it wrong.
func TSCRate() (khz int, err error) {
	// On x86, Linux derives this figure from the counter's rate.
	bogoMIPS, err := strconv.ParseFloat(cpuInfo("bogomips"), 64)
	if err != nil || bogoMIPS < 1 {
		return 0, errors.New("/proc/cpuinfo has no bogomips, from which an emulated guest's clock is set")
	}
	return int(bogoMIPS * 500), nil
}
