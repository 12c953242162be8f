package microvm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/rung/rung/image/debian"
	"github.com/rung/rung/internal/cachedir"
	"github.com/rung/rung/microvm/boot"
	"github.com/rung/rung/warmpool/linuxtier"
)

const (
	kernelRelease = "trixie"
	versionFile   = "version"
)

// ensureKernel returns the cache's folder for the guests' kernel, and its package's version.
func ensureKernel(ctx context.Context, host linuxtier.Host, progress func(string)) (dir, version string, err error) {
	dir = filepath.Join(host.CacheDir, "kernel", cachedir.Key(kernelRelease, boot.Key()))
	if host.Install {
		err = cachedir.Ensure(ctx, dir, func(tmp string) error {
			progress("fetching the guests' kernel from Debian")
			root := filepath.Join(tmp, "package")
			got, err := debian.Unpack(ctx, kernelRelease, boot.Package, root)
			if err != nil {
				return err
			}
			return errors.Join(boot.Extract(root, tmp), os.RemoveAll(root), os.WriteFile(filepath.Join(tmp, versionFile), []byte(got.Version), 0o644))
		})
	} else if cachedir.Verify(dir) != nil {
		err = fmt.Errorf("the guests' kernel is missing: %w", linuxtier.ErrNotSetUp)
	}
	if err != nil {
		return "", "", err
	}
	recorded, err := os.ReadFile(filepath.Join(dir, versionFile))
	return dir, string(recorded), err
}
