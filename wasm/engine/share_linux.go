package engine

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// shareCode finds wazero's copy of the code in dir, and maps the file over it.
func shareCode(dir string) error {
	f, err := os.Open(filepath.Join(dir, codeFile))
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	code, err := unix.Mmap(int(f.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_PRIVATE|unix.MAP_POPULATE)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Munmap(code) }()
	maps, err := os.ReadFile("/proc/self/maps")
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(maps)) {
		var start, end uintptr
		if _, err := fmt.Sscanf(line, "%x-%x r-xp 00000000 00:00 0\n", &start, &end); err != nil {
			continue
		}
		for at := start; at+uintptr(len(code)) <= end; at += uintptr(os.Getpagesize()) {
			if address := unsafe.Add(nil, at); bytes.Equal(unsafe.Slice((*byte)(address), len(code)), code) {
				// On a file system mounted noexec this fails, and the private copy stays.
				_, _ = unix.MmapPtr(int(f.Fd()), 0, address, uintptr(len(code)), unix.PROT_READ|unix.PROT_EXEC, unix.MAP_PRIVATE|unix.MAP_FIXED)
				return nil
			}
		}
	}
	return errors.New("wazero didn't load the engine's cached code")
}
