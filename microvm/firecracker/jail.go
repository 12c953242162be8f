package firecracker

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rung/rung/internal/cachedir"
	"github.com/rung/rung/microvm/vmm"
)

// Names inside a jail. A snapshot records the disk's and the vsock's, so they are the same in all.
const (
	jailID      = "vm"
	apiSocket   = "api.sock"
	vsockSocket = "vsock.sock"
	kernelFile  = "vmlinux"
	initrdFile  = "initrd"
	diskFile    = "image.erofs"
	// savedPrefix sets what a VM saves apart from the snapshot that it came from, which it still maps.
	savedPrefix = "saved-"
)

// jail is the root folder of one Firecracker.
type jail string

// startJail starts Firecracker in a new jail that holds the files, given as name and source.
func (d *Driver) startJail(config vmm.Config, files map[string]string) (jail, *vmm.Process, error) {
	root := filepath.Join(config.Dir, filepath.Base(d.firecracker), jailID, "root")
	if err := os.MkdirAll(root, 0o700); err != nil {
		return "", nil, err
	}
	if err := checkMount(root); err != nil {
		return "", nil, err
	}
	for name, source := range files {
		put := d.files.link
		if config.Transient && name != diskFile {
			put = linkOrCopy
		}
		if err := put(source, filepath.Join(root, name)); err != nil {
			return "", nil, err
		}
	}
	// The jailer's change of uid clears its parent-death signal. So it runs below
	// a shell that keeps its own, and whose death, as PID 1, ends its namespace.
	uid := fmt.Sprint(vmm.NewUID())
	cmd := exec.Command("/bin/sh", "-c", `"$@"; exit $?`, "sh",
		d.jailer, "--id", jailID, "--exec-file", d.firecracker, "--uid", uid, "--gid", uid, "--chroot-base-dir", config.Dir,
		// A guest that has taken over its VMM still can't fill the disk with one file.
		"--resource-limit", fmt.Sprint("fsize=", config.MemoryMB<<20),
		"--", "--api-sock", "/"+apiSocket, "--level", "Warn")
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNET | syscall.CLONE_NEWIPC}
	config.Cgroup.Enclose(cmd)
	process, err := vmm.Start(cmd, func() {})
	return jail(root), process, err
}

func checkMount(dir string) error {
	var mount unix.Statfs_t
	if err := unix.Statfs(dir, &mount); err != nil {
		return err
	}
	if mount.Flags&(unix.ST_NODEV|unix.ST_NOEXEC) != 0 {
		return fmt.Errorf("%s is mounted nodev or noexec, and a jail holds /dev/kvm and Firecracker; move Rung's folders", dir)
	}
	return nil
}

// dial connects to a socket in the jail, waiting for Firecracker to make it.
func (j jail) dial(ctx context.Context, name string) (conn net.Conn, err error) {
	return poll(ctx, func() (net.Conn, error) {
		// Going by descriptor gets round the 108 bytes of a socket's path, and
		// follows no link that the jail's tenant has put in the socket's place.
		socket, err := os.OpenFile(filepath.Join(string(j), name), unix.O_PATH|unix.O_NOFOLLOW, 0)
		if err != nil {
			return nil, err
		}
		defer socket.Close()
		return net.Dial("unix", fmt.Sprint("/proc/self/fd/", socket.Fd()))
	})
}

// poll tries until ctx ends, pausing for a tenth of the time that has passed.
func poll(ctx context.Context, try func() (net.Conn, error)) (net.Conn, error) {
	for start := time.Now(); ; {
		conn, err := try()
		if err == nil {
			return conn, nil
		}
		select {
		case <-time.After(min(200*time.Microsecond+time.Since(start)/10, 200*time.Millisecond)):
		case <-ctx.Done():
			return nil, fmt.Errorf("%w: %w", context.Cause(ctx), err)
		}
	}
}

// linkOrCopy leaves no copy that outlasts the jail.
func linkOrCopy(source, to string) error {
	if err := os.Link(source, to); !errors.Is(err, syscall.EXDEV) {
		return err
	}
	from, err := os.Open(source)
	if err != nil {
		return err
	}
	defer from.Close()
	return vmm.SaveSparse(to, from)
}

// stage puts files in jails by hard links, so that they stay root's, and VMs share their pages.
type stage struct {
	dir string
	mu  sync.Mutex
}

// link first copies a source on another file system to the stage, once for each version of it.
func (s *stage) link(source, to string) error {
	if err := os.Link(source, to); !errors.Is(err, syscall.EXDEV) {
		return err
	}
	from, err := os.Open(source)
	if err != nil {
		return err
	}
	defer from.Close()
	info, err := from.Stat()
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	staged := filepath.Join(s.dir, "staged-"+cachedir.Key(source))
	if kept, err := os.Stat(staged); err != nil || !kept.ModTime().Equal(info.ModTime()) {
		_ = os.Remove(staged)
		if err := vmm.SaveSparse(staged, from); err != nil {
			return errors.Join(err, os.Remove(staged))
		}
		if err := os.Chtimes(staged, time.Time{}, info.ModTime()); err != nil {
			return err
		}
	}
	return os.Link(staged, to)
}
