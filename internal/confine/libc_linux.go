//go:build cgo

package confine

import (
	seccomp "github.com/elastic/go-seccomp-bpf"
	"golang.org/x/sys/unix"
)

// A plain `go install` may turn cgo on, and then libc starts the threads. It
// falls back from clone3, whose flags a filter can't see, only if that seems absent.
func init() {
	forLibc = []seccomp.SyscallGroup{
		{Action: seccomp.ActionAllow, Names: []string{"brk", "rseq", "set_robust_list", "clock_nanosleep"}},
		{Action: seccomp.ActionErrno | seccomp.Action(unix.ENOSYS), Names: []string{"clone3"}},
	}
}
