package worker

import (
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// await reports whether there is something to read, waiting at most d. It may
// return early. The runtime isn't told, which spares it waking its monitor thread.
func (socket) await(d time.Duration) bool {
	fds, timeout := unix.PollFd{Fd: 0, Events: unix.POLLIN}, unix.NsecToTimespec(int64(d))
	n, _, errno := unix.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&fds)), 1, uintptr(unsafe.Pointer(&timeout)), 0, 0, 0)
	return errno == 0 && n > 0
}

// transfer reads or writes, again without telling the runtime, which has nothing else to run meanwhile.
func (socket) transfer(call uintptr, p []byte) (int, error) {
	n, _, errno := unix.RawSyscall(call, 0, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)))
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}
