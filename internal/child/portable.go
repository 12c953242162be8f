package child

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
)

// This file serves systems with no parent-death signal and no /proc. It is built on Linux too, to be tested there.

// undertaker is a shell that kills its own process group once a pipe from this process closes.
type undertaker struct {
	pid   int
	pipe  *os.File
	ended chan struct{}
}

// group returns the group that children should join, with a new shell if the last was killed.
func (u *undertaker) group() (int, error) {
	if u.pipe != nil {
		select {
		case <-u.ended:
			_ = u.pipe.Close()
		default:
			return u.pid, nil
		}
	}
	theirs, ours, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer theirs.Close()
	cmd := exec.Command("/bin/sh", "-c", "read -r _; kill -9 0")
	cmd.Stdin, cmd.Env, cmd.Dir, cmd.SysProcAttr = theirs, []string{}, "/", &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return 0, errors.Join(err, ours.Close())
	}
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(ended)
	}()
	*u = undertaker{cmd.Process.Pid, ours, ended}
	return u.pid, nil
}

// program is an executable as it was when first seen.
type program struct {
	path string
	info os.FileInfo
	err  error
}

func remember(path string, err error) program {
	p := program{path: path, err: err}
	if err == nil {
		p.info, p.err = os.Stat(path)
	}
	return p
}

// command refuses a file that has changed, since another version may not speak this one's protocol.
func (p program) command(ctx context.Context, name string, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, p.path, args...)
	cmd.Args[0] = name
	if p.err != nil {
		cmd.Err = p.err
	} else if now, err := os.Stat(p.path); err != nil || !os.SameFile(now, p.info) || !now.ModTime().Equal(p.info.ModTime()) {
		cmd.Err = fmt.Errorf("%s has been replaced or removed since it started; restart it", p.path)
	}
	return cmd
}
