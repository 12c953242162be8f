//go:build !linux

package child

import (
	"context"
	"os"
	"os/exec"
	"syscall"
)

const descriptors = "/dev/fd"

var (
	children undertaker
	self     = remember(os.Executable())
)

// A child that leads a group is a tool that ends by itself, such as npm.
func tie(attr *syscall.SysProcAttr, leads bool) (err error) {
	if !leads && attr.Setpgid {
		attr.Pgid, err = children.group()
	}
	return err
}

// Self runs this executable under another name. It fails to start if an upgrade has since replaced the file.
func Self(ctx context.Context, name string, args ...string) *exec.Cmd {
	return self.command(ctx, name, args)
}
