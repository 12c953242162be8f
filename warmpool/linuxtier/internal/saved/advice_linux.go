package saved

import (
	"os"

	"golang.org/x/sys/unix"
)

func willNeed(file *os.File, start, size int64) {
	_ = unix.Fadvise(int(file.Fd()), start, size, unix.FADV_WILLNEED)
}

func uncache(file *os.File) { _ = unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED) }
