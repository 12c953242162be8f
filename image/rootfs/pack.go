package rootfs

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"github.com/rung/rung/internal/child"
)

// Check says what the host lacks for Pack.
func Check() error {
	_, err := findMkfs()
	return err
}

func findMkfs() (string, error) {
	for _, name := range []string{"mkfs.erofs", "/usr/sbin/mkfs.erofs"} {
		if found, err := exec.LookPath(name); err == nil {
			return found, nil
		}
	}
	return "", errors.New("mkfs.erofs is missing; install the package erofs-utils")
}

// Pack writes the tree to file as EROFS, all owned by root. The same layers
// give the same bytes.
func (t *Tree) Pack(ctx context.Context, file string) error {
	mkfs, err := findMkfs()
	if err != nil {
		return err
	}
	// runsc takes no compression, and can't map a file whose tail is inline.
	cmd := exec.CommandContext(ctx, mkfs, "--quiet", "--all-root", "-x-1", "-Enoinline_data",
		"-U72756e67-0000-4000-8000-000000000000", file, t.root.Name())
	// Times are clamped to this, which spares the files and settles all that was made just now.
	cmd.Env = []string{fmt.Sprint("SOURCE_DATE_EPOCH=", t.newest.Unix())}
	if err := child.Run(cmd); err != nil {
		if strings.Contains(err.Error(), "No space left on device") {
			return fmt.Errorf("mkfs.erofs: %w", syscall.ENOSPC)
		}
		return errors.Join(ctx.Err(), err)
	}
	return os.Chmod(file, 0o444)
}
