package linear

import (
	"bytes"
	"errors"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// Snapshot is a memory image in a file, which every process that maps it shares.
type Snapshot struct {
	file    *os.File
	content []byte
	pages   *pageMap
	// remap has a reset map the file afresh. Outside Linux, MADV_DONTNEED keeps what was written.
	remap bool
}

// Save writes a memory image, leaving holes where it is zero.
func Save(path string, memory []byte) error {
	f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o444)
	if err != nil {
		return err
	}
	zero := make([]byte, 64<<10)
	err = f.Truncate(int64(len(memory)))
	for at := 0; at < len(memory) && err == nil; at += len(zero) {
		if chunk := memory[at:min(at+len(zero), len(memory))]; !bytes.Equal(chunk, zero) {
			_, err = f.WriteAt(chunk, int64(at))
		}
	}
	return errors.Join(err, f.Close())
}

// Open maps a saved image for the life of the process. Nothing is opened after it returns.
func Open(path string) (*Snapshot, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	var content []byte
	if err == nil {
		content, err = unix.Mmap(int(f.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_PRIVATE)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return &Snapshot{file: f, content: content, pages: openPageMap(), remap: runtime.GOOS != "linux"}, nil
}

// Size is the size of the memory that was saved.
func (s *Snapshot) Size() uint64 { return uint64(len(s.content)) }
