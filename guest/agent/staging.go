package agent

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

const (
	// The room is looked at again after each checkEvery bytes, as programs and other uploads take some too.
	checkEvery = 1 << 20
	// spareMemory is what an upload leaves for the programs and the agent.
	spareMemory = 32 << 20
	// entryCost is about the memory that even an empty file takes.
	entryCost = 4 << 10
)

// purpose says why a file is written.
type purpose int

const (
	// asUpload follows a link at the path's end, keeps the mode of a file that it replaces, and spares a read-only input.
	asUpload purpose = iota
	asInput
	// asRestore keeps the entry's time and version, and makes holes of its zeros.
	asRestore
)

// write fills a file where no program can see it, and then puts it in place in one step.
func (k *keptSpace) write(e tiers.Entry, content io.Reader, why purpose) (stamp, error) {
	a, target := k.areaOf(e.Path)
	name := strconv.FormatInt(k.staged.Add(1), 10)
	fd, err := unix.Openat(a.staging, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return stamp{}, err
	}
	defer unix.Close(fd)
	defer func() { _ = unix.Unlinkat(a.staging, name, 0) }()
	k.unchecked.Add(entryCost)
	size, err := io.Copy(&filler{space: k, area: a, fd: fd, holes: why == asRestore}, content)
	if err == nil && why == asRestore {
		err = errors.Join(unix.Ftruncate(fd, size), setModified(place{folder: a.staging, name: name}, e.Modified))
	}
	if err == nil && !e.Guarded {
		err = unix.Fchown(fd, sandboxID, sandboxID)
	}
	if err != nil {
		return stamp{}, err
	}

	k.mu.Lock()
	defer k.mu.Unlock()
	how := wayTo(e)
	if why == asUpload {
		how |= followLast
	}
	p, err := a.locate(target, how)
	if err != nil {
		return stamp{}, err
	}
	defer p.close()
	if why == asUpload {
		if e.Mode, err = p.modeOfUpload(); err != nil {
			return stamp{}, err
		}
	}
	var stat unix.Stat_t
	if err := errors.Join(unix.Fchmod(fd, e.Mode), unix.Renameat(a.staging, name, p.folder, p.name), unix.Fstat(fd, &stat)); err != nil {
		return stamp{}, err
	}
	if k.acceptLocked(a, p.path, nil); why == asRestore {
		k.restored[stampOf(stat).version()] = e.Version
	}
	return stampOf(stat), nil
}

func wayTo(e tiers.Entry) way {
	if e.Guarded {
		return makeFolders | guardFolders
	}
	return makeFolders
}

func (k *keptSpace) acceptLocked(a *area, path string, moved *record) {
	if a == k.work {
		k.ledger.accept(a.files, path, moved)
	}
}

func setModified(p place, unixNano int64) error {
	at := unix.NsecToTimespec(unixNano)
	return unix.UtimesNanoAt(p.folder, p.name, []unix.Timespec{at, at}, unix.AT_SYMLINK_NOFOLLOW)
}

// modeOfUpload fails if an upload may not take this place.
func (p place) modeOfUpload() (uint32, error) {
	stat, err := p.stat()
	switch old := stampOf(stat); {
	case errors.Is(err, fs.ErrNotExist):
		return 0o644, nil
	case err != nil:
		return 0, err
	case old.kind() == api.TypeFolder:
		return 0, unix.EISDIR
	case old.kind() != api.TypeFile:
		return 0, errNotRegular
	case old.guarded():
		return 0, errGuarded
	}
	return stat.Mode & 0o777, nil
}

// checkUpload refuses what can be seen to fail before any of it has been sent.
func (k *keptSpace) checkUpload(path string, size int64) error {
	a, target := k.areaOf(path)
	p, err := a.locate(target, followLast)
	if err == nil {
		_, err = p.modeOfUpload()
		p.close()
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return k.checkRoom(a, max(size, 0))
}

// checkRoom fails if size more bytes wouldn't fit in an area, or might get the sandbox killed.
func (k *keptSpace) checkRoom(a *area, size int64) error {
	var space unix.Statfs_t
	if err := unix.Fstatfs(a.files, &space); err != nil {
		return err
	} else if size > min(int64(space.Bavail)*space.Bsize, k.limits.WorkspaceMB<<20) {
		return unix.ENOSPC
	}
	free, err := k.freeMemory()
	if err == nil && size > free-min(spareMemory, k.limits.MemoryMB<<20/8) {
		return errMemory
	}
	return err
}

// freeMemory is a VM's own. gVisor shows the host's total, but counts only its sandbox's use.
func (k *keptSpace) freeMemory() (int64, error) {
	if !k.ownKernel {
		var info unix.Sysinfo_t
		err := unix.Sysinfo(&info)
		return (k.limits.MemoryMB+k.limits.WorkspaceMB)<<20 - int64(info.Totalram-info.Freeram)*int64(info.Unit), err
	}
	text, err := os.ReadFile("/proc/meminfo")
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(text), "MemAvailable:")
	number, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
	kib, err := strconv.ParseInt(number, 10, 64)
	return kib << 10, err
}

// filler writes a staged file while there is room.
type filler struct {
	space *keptSpace
	area  *area
	fd    int
	at    int64
	holes bool
}

func (f *filler) Write(p []byte) (written int, _ error) {
	if f.holes && bytes.Count(p, []byte{0}) == len(p) {
		f.at += int64(len(p))
		return len(p), nil
	}
	if f.space.unchecked.Add(int64(len(p))) >= checkEvery {
		if err := f.space.checkRoom(f.area, int64(len(p))); err != nil {
			return 0, err
		}
		f.space.unchecked.Store(0)
	}
	for written < len(p) {
		n, err := unix.Pwrite(f.fd, p[written:], f.at)
		if err != nil {
			return written, err
		}
		written, f.at = written+n, f.at+int64(n)
	}
	return written, nil
}
