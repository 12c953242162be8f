// Package vm is what the agent needs around it in a virtual machine, where
// nothing else runs: drivers, a root, a channel, namespaces and a cgroup.
//
// It runs as two processes. The kernel's init prepares the machine and then
// only waits. Its child is the agent, PID 1 of namespaces that hold nothing
// of the machine but the image.
package vm

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rung/rung/guest/agent/vm/abi"
)

// insideVariable marks the second process.
const insideVariable = "RUNG_INSIDE"

// The descriptors that the second process inherits.
const (
	channelFD = 3 + iota
	cgroupFD
)

const imageMount = "/image"

// ServeIfInit never returns in a process that a VM's kernel started, or in its child.
func ServeIfInit() {
	channel := os.Getenv(abi.ChannelVariable)
	if os.Getpid() != 1 || channel == "" {
		return
	}
	if os.Getenv(insideVariable) != "" {
		fmt.Fprintln(os.Stderr, "agent:", serve(channel))
		os.Exit(1)
	}
	fmt.Fprintln(os.Stderr, "init:", supervise(channel))
	// The console's last words must be out before the reset, which ends the VMM.
	_ = unix.IoctlSetInt(unix.Stderr, unix.TCSBRK, 1)
	_ = unix.Reboot(unix.LINUX_REBOOT_CMD_RESTART)
	os.Exit(1)
}

// supervise prepares the machine and runs the agent. It returns why that ended.
func supervise(channel string) error {
	err := mountAll(
		mount{"devtmpfs", "/dev", unix.MS_NOSUID, ""}, mount{"proc", "/proc", inert, ""}, mount{"cgroup2", cgroupMount, inert, ""},
	)
	if err != nil {
		return err
	}
	if err := loadModules(); err != nil {
		return err
	}
	if err := tuneKernel(); err != nil {
		return err
	}
	if err := os.Mkdir(imageMount, 0o755); err != nil {
		return err
	}
	if err := unix.Mount(awaitDevice("/dev/vda"), imageMount, "erofs", unix.MS_RDONLY|unix.MS_NOSUID|unix.MS_NODEV, ""); err != nil {
		return fmt.Errorf("mounting the image: %w", err)
	}
	line, err := openChannel(channel)
	if err != nil {
		return fmt.Errorf("opening the channel: %w", err)
	}
	cgroup, err := makeCgroup()
	if err != nil {
		return fmt.Errorf("making the programs' cgroup: %w", err)
	}
	agent := exec.Command("/" + abi.InitPath)
	agent.Env = []string{abi.ChannelVariable + "=" + channel, insideVariable + "=1"}
	agent.Stdout, agent.Stderr, agent.ExtraFiles = os.Stderr, os.Stderr, []*os.File{line, cgroup}
	agent.SysProcAttr = &unix.SysProcAttr{
		Cloneflags: unix.CLONE_NEWPID | unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC,
	}
	return errors.Join(errors.New("the agent ended"), agent.Run())
}

// loadModules loads all that the initrd has, and frees the memory of their files.
func loadModules() error {
	modules, err := filepath.Glob(filepath.Join("/", abi.ModulesDir, "*.ko"))
	if err != nil {
		return err
	}
	for _, path := range modules {
		module, err := os.ReadFile(path)
		if err == nil {
			err = unix.InitModule(module, "")
		}
		if err != nil {
			return fmt.Errorf("loading %s: %w", path, err)
		}
	}
	return os.RemoveAll("/" + abi.ModulesDir)
}

func tuneKernel() error {
	var errs []error
	for name, value := range map[string]string{
		"kernel/modules_disabled":          "1",
		"kernel/io_uring_disabled":         "2",
		"kernel/unprivileged_bpf_disabled": "1",
		"kernel/dmesg_restrict":            "1",
		"kernel/kptr_restrict":             "2",
		"kernel/hung_task_timeout_secs":    "0",
		"user/max_user_namespaces":         "0",
		// The cgroup is what stops a program, whatever the machine's size.
		"vm/overcommit_memory": "1",
		// An idle clone that moves no pages about copies none.
		"vm/compaction_proactiveness": "0",
		"vm/stat_interval":            "60",
	} {
		errs = append(errs, os.WriteFile("/proc/sys/"+name, []byte(value), 0))
	}
	return errors.Join(errs...)
}

// awaitDevice returns the device that matches pattern. It has no deadline: only
// the host knows how slow its guest may be.
func awaitDevice(pattern string) string {
	for waited := 0; ; waited++ {
		if found, _ := filepath.Glob(pattern); len(found) > 0 {
			return found[0]
		}
		if waited == 1000 {
			fmt.Fprintln(os.Stderr, "init: still waiting for", pattern)
		}
		time.Sleep(2 * time.Millisecond)
	}
}
