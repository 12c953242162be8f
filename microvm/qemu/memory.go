package qemu

import (
	"errors"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rung/rung/microvm/vmm"
)

const (
	// linger is how long a snapshot stays loaded after its last clone has ended.
	linger = 10 * time.Second
	// maxZeros is how far a loaded snapshot may grow before it is loaded
	// afresh. The kernel fills each hole that a clone touches.
	maxZeros = 512 << 20
)

// memories holds the RAM of snapshots, each in a sealed memory file.
//
// QEMU 7.2 opens a guest's RAM for writing even to map it privately.
// Given the snapshot itself, a guest that had taken over its QEMU could change
// what every later clone runs. A seal forbids that, whoever has the file open.
type memories struct {
	mu     sync.Mutex
	loaded map[string]*memory
}

type memory struct {
	file    *os.File
	source  os.FileInfo
	bytes   int64
	holders int
}

func newRAM() (*os.File, error) {
	fd, err := unix.MemfdCreate("guest", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	return os.NewFile(uintptr(fd), "guest memory"), nil
}

// hold returns a sealed copy of the file at path, which is open until release is called.
func (ms *memories) hold(path string) (file *os.File, release func(), err error) {
	source, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return nil, nil, err
	}
	ms.mu.Lock()
	defer ms.mu.Unlock()
	m := ms.loaded[path]
	if m == nil || !os.SameFile(m.source, info) || !m.source.ModTime().Equal(info.ModTime()) || allocated(m.file) > m.bytes+maxZeros {
		if file, err = sealedCopy(source); err != nil {
			return nil, nil, err
		}
		m = &memory{file: file, source: info, bytes: allocated(file)}
		ms.loaded[path] = m
	}
	m.holders++
	return m.file, func() { time.AfterFunc(linger, func() { ms.release(path, m) }) }, nil
}

func (ms *memories) release(path string, m *memory) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	if m.holders--; m.holders > 0 {
		return
	}
	_ = m.file.Close()
	if ms.loaded[path] == m {
		delete(ms.loaded, path)
	}
}

// ownCopy is hold for a VM that will be saved, and maps its RAM shared. What
// a VM writes to a private mapping is in no file, and so out of Snapshot's reach.
func ownCopy(path string) (file *os.File, release func(), err error) {
	source, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer source.Close()
	if file, err = newRAM(); err != nil {
		return nil, nil, err
	}
	if err := errors.Join(vmm.CopySparse(file, source), seal(file, 0)); err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	return file, func() { _ = file.Close() }, nil
}

// seal fixes a file's size, besides the seals in more.
func seal(file *os.File, more int) error {
	_, err := unix.FcntlInt(file.Fd(), unix.F_ADD_SEALS, more|unix.F_SEAL_GROW|unix.F_SEAL_SHRINK|unix.F_SEAL_SEAL)
	return err
}

func sealedCopy(source *os.File) (*os.File, error) {
	file, err := newRAM()
	if err != nil {
		return nil, err
	}
	if err = vmm.CopySparse(file, source); err == nil {
		err = seal(file, unix.F_SEAL_WRITE)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func allocated(file *os.File) int64 {
	var stat syscall.Stat_t
	_ = syscall.Fstat(int(file.Fd()), &stat)
	return stat.Blocks * 512
}
