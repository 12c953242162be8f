package boot

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/rung/rung/image/debian"
	"github.com/rung/rung/internal/cachedir"
)

// The guests' kernel is the one that this package of this Debian release depends on.
const (
	Package = "linux-image-cloud-amd64"
	Release = "trixie"
)

// guestModules drive a VM's disk and its channel. No network driver is among them.
var guestModules = []string{"virtio_mmio", "virtio_blk", "erofs", "virtio_console", "vmw_vsock_virtio_transport"}

const versionFile = "version"

// Kernel is a folder that Extract has filled.
type Kernel struct {
	Dir string
	// Version is its Debian package's.
	Version string
}

// Path is the kernel as an ELF file, the one form that both VMMs take.
func (k Kernel) Path() string { return filepath.Join(k.Dir, "vmlinux") }

func entry(cacheDir string) string {
	return filepath.Join(cacheDir, "kernel", cachedir.Key(Release, Package, fmt.Sprint(guestModules)))
}

// EnsureKernel returns the guests' kernel, and fetches it if the cache has no sound copy.
func EnsureKernel(ctx context.Context, cacheDir string, progress func(string)) (Kernel, error) {
	err := cachedir.Ensure(ctx, entry(cacheDir), func(tmp string) error {
		progress("fetching the guests' kernel from Debian")
		root := filepath.Join(tmp, "package")
		got, err := debian.Unpack(ctx, Release, Package, root)
		if err != nil {
			return err
		}
		return errors.Join(Extract(root, tmp, guestModules...), os.RemoveAll(root), os.WriteFile(filepath.Join(tmp, versionFile), []byte(got.Version), 0o644))
	})
	if err != nil {
		return Kernel{}, err
	}
	return describe(entry(cacheDir))
}

// CachedKernel is EnsureKernel without the fetching.
func CachedKernel(cacheDir string) (Kernel, error) {
	if err := cachedir.Verify(entry(cacheDir)); err != nil {
		return Kernel{}, err
	}
	return describe(entry(cacheDir))
}

func describe(dir string) (Kernel, error) {
	version, err := os.ReadFile(filepath.Join(dir, versionFile))
	return Kernel{Dir: dir, Version: string(version)}, err
}
