package vmm

import (
	"bytes"
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// CopySparse copies a guest's memory to an empty file, leaving holes for its
// pages of zeros, which are most of them.
func CopySparse(to, from *os.File) error {
	info, err := from.Stat()
	if err != nil {
		return err
	}
	if err := to.Truncate(info.Size()); err != nil {
		return err
	}
	buffer := make([]byte, 1<<20)
	for at := int64(0); ; {
		if at, err = from.Seek(at, unix.SEEK_DATA); errors.Is(err, unix.ENXIO) {
			return nil
		} else if err != nil {
			return err
		}
		n, err := from.ReadAt(buffer, at)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if err := writePages(to, buffer[:n], at); err != nil {
			return err
		}
		at += int64(n)
	}
}

// writePages writes each run of pages that aren't all zeros.
func writePages(to *os.File, data []byte, at int64) error {
	var zeros [4096]byte
	for start, end := 0, 0; start < len(data); end += len(zeros) {
		page := data[min(end, len(data)):min(end+len(zeros), len(data))]
		if !bytes.Equal(page, zeros[:len(page)]) {
			continue
		}
		if _, err := to.WriteAt(data[start:min(end, len(data))], at+int64(start)); err != nil {
			return err
		}
		start = end + len(zeros)
	}
	return nil
}

// SaveSparse is CopySparse to a new file that a VMM's uid can read.
func SaveSparse(path string, from *os.File) error {
	to, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	return errors.Join(to.Chmod(0o644), CopySparse(to, from), to.Close())
}
