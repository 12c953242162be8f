package gvisor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"github.com/rung/rung/image/rootfs"
	"github.com/rung/rung/internal/child"
	"github.com/rung/rung/warmpool/linuxtier"
)

// checkHost finds out what rules gVisor out, before minutes go into building it.
func checkHost(ctx context.Context) error {
	if runtime.GOARCH != "amd64" && runtime.GOARCH != "arm64" {
		return linuxtier.Lack(fmt.Errorf("gVisor runs on amd64 and arm64, not %s", runtime.GOARCH))
	}
	if err := rootfs.Check(); err != nil {
		return linuxtier.Lack(err)
	}
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", ":")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWUSER | syscall.CLONE_NEWPID | syscall.CLONE_NEWNET,
		// Go also remounts the root for this, which shows that mounting is allowed.
		Unshareflags: syscall.CLONE_NEWNS,
		UidMappings:  []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings:  []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	err := child.Run(cmd)
	for _, refusal := range []error{syscall.EPERM, syscall.EACCES, syscall.ENOSPC, syscall.EINVAL} {
		if errors.Is(err, refusal) {
			return linuxtier.Lack(fmt.Errorf("gVisor needs user namespaces, which this host refuses (%s); check the sysctls "+
				"user.max_user_namespaces and kernel.apparmor_restrict_unprivileged_userns, or run a container with --privileged", refusal.Error()))
		}
	}
	return err
}
