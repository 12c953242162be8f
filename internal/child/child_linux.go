package child

import (
	"context"
	"os/exec"
	"syscall"
)

const descriptors = "/proc/self/fd"

func tie(attr *syscall.SysProcAttr, _ bool) error {
	attr.Pdeathsig = syscall.SIGKILL
	return nil
}

// Self runs this executable under another name, even if an upgrade has since replaced its file.
func Self(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/proc/self/exe", args...)
	cmd.Args[0] = name
	return cmd
}
