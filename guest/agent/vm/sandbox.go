package vm

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/rung/rung/guest/agent"
)

// inert is the flags of a file system that holds no programs and no devices.
const inert = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC

type mount struct {
	kind, at string
	flags    uintptr
	options  string
}

func mountAll(mounts ...mount) error {
	for _, m := range mounts {
		err := os.MkdirAll(m.at, 0o755)
		if err == nil {
			err = unix.Mount(m.kind, m.at, m.kind, m.flags, m.options)
		}
		if err != nil {
			return fmt.Errorf("mounting %s: %w", m.at, err)
		}
	}
	return nil
}

// serve furnishes the namespaces that init made, and is the agent in them.
// The writable places are the agent's to mount, each a tmpfs of a set size.
func serve(channel string) error {
	unix.CloseOnExec(channelFD)
	unix.CloseOnExec(cgroupFD)
	if err := enterImage(); err != nil {
		return fmt.Errorf("entering the image: %w", err)
	}
	err := mountAll(
		mount{"proc", "/proc", inert, "hidepid=invisible"},
		mount{"sysfs", "/sys", inert | unix.MS_RDONLY, ""},
		mount{"tmpfs", "/dev", unix.MS_NOSUID | unix.MS_NOEXEC, "mode=755,size=64k"},
		mount{"devpts", "/dev/pts", unix.MS_NOSUID | unix.MS_NOEXEC, "ptmxmode=666,mode=620,max=256"},
	)
	if err != nil {
		return err
	}
	if err := errors.Join(makeDevices(), raiseLoopback(), unix.Sethostname([]byte("sandbox"))); err != nil {
		return err
	}
	return agent.Serve(agent.Options{Accept: acceptor(channel), OwnKernel: true, Cage: cage{}})
}

// enterImage lays the image over the initrd, which the kernel lets nothing unmount or pivot away from.
func enterImage() error {
	if err := unix.Chdir(imageMount); err != nil {
		return err
	}
	if err := unix.Mount(".", "/", "", unix.MS_MOVE, ""); err != nil {
		return err
	}
	return errors.Join(unix.Chroot("."), unix.Chdir("/"))
}

// makeDevices gives a container's /dev: no disk, no console and no channel.
func makeDevices() error {
	defer unix.Umask(unix.Umask(0))
	errs := []error{os.Mkdir("/dev/shm", 0o755)}
	for name, number := range map[string]uint64{
		"null": unix.Mkdev(1, 3), "zero": unix.Mkdev(1, 5), "full": unix.Mkdev(1, 7),
		"random": unix.Mkdev(1, 8), "urandom": unix.Mkdev(1, 9), "tty": unix.Mkdev(5, 0),
	} {
		errs = append(errs, unix.Mknod("/dev/"+name, unix.S_IFCHR|0o666, int(number)))
	}
	for name, target := range map[string]string{
		"ptmx": "pts/ptmx", "fd": "/proc/self/fd", "stdin": "/proc/self/fd/0", "stdout": "/proc/self/fd/1", "stderr": "/proc/self/fd/2",
	} {
		errs = append(errs, os.Symlink(target, "/dev/"+name))
	}
	return errors.Join(errs...)
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(socket) }()
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}
