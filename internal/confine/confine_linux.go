package confine

import (
	"fmt"
	"os"

	seccomp "github.com/elastic/go-seccomp-bpf"
	"golang.org/x/sys/unix"
)

// Shortfall says what Apply and AllowMemory leave undone on this system.
const Shortfall = ""

// allowed is what the Go runtime, a Wasm worker and the TypeScript compiler use. Nothing in it opens
// a file or a socket, starts a program, or touches another process.
var allowed = []string{
	"read", "write", "pread64", "close", "ppoll", "epoll_pwait", "epoll_ctl", "epoll_create1", "eventfd2",
	"munmap", "madvise", "futex", "sched_yield", "nanosleep", "clock_gettime", "getrandom", "getrusage", "getpid", "gettid",
	"rt_sigaction", "rt_sigprocmask", "rt_sigreturn", "sigaltstack", "restart_syscall", "exit", "exit_group",
}

// forLibc is empty in a program that was built without cgo.
var forLibc []seccomp.SyscallGroup

const pagemapScan = 0xc0606610

// Apply confines every thread of this process, for good. Any other system
// call then fails with EPERM. Unless the process compiles, it can make no
// more memory executable.
func Apply(compiles bool) error {
	when := func(name string, argument uint32, op seccomp.Operation, value uint64) seccomp.NameWithConditions {
		return seccomp.NameWithConditions{Name: name, Conditions: []seccomp.Condition{{Argument: argument, Operation: op, Value: value}}}
	}
	group := seccomp.SyscallGroup{Action: seccomp.ActionAllow, Names: allowed, NamesWithCondtions: []seccomp.NameWithConditions{
		when("clone", 0, seccomp.BitsSet, unix.CLONE_THREAD),
		when("tgkill", 0, seccomp.Equal, uint64(os.Getpid())),
		when("ioctl", 1, seccomp.Equal, pagemapScan),
	}}
	for _, name := range []string{"mmap", "mprotect"} {
		if compiles {
			group.Names = append(group.Names[:len(group.Names):len(group.Names)], name)
		} else {
			group.NamesWithCondtions = append(group.NamesWithCondtions, when(name, 2, seccomp.BitsNotSet, unix.PROT_EXEC))
		}
	}
	// A core dump would put a tenant's data on the disk.
	if err := forbid(unix.RLIMIT_CORE); err != nil {
		return err
	}
	err := seccomp.LoadFilter(seccomp.Filter{
		NoNewPrivs: true, Flag: seccomp.FilterFlagTSync,
		Policy: seccomp.Policy{DefaultAction: seccomp.ActionErrno, Syscalls: append([]seccomp.SyscallGroup{group}, forLibc...)},
	})
	if err != nil {
		return fmt.Errorf("confining a process needs a kernel with seccomp filters: %w", err)
	}
	return nil
}

// CapMemory makes this process crash if it allocates more than size.
func CapMemory(size uint64) error {
	return unix.Setrlimit(unix.RLIMIT_DATA, &unix.Rlimit{Cur: size, Max: size})
}

// AllowMemory sets how much another process may allocate.
func AllowMemory(pid int, size uint64) error {
	var limit unix.Rlimit
	if err := unix.Prlimit(pid, unix.RLIMIT_DATA, nil, &limit); err != nil {
		return err
	}
	limit.Cur = min(size, limit.Max)
	return unix.Prlimit(pid, unix.RLIMIT_DATA, &limit, nil)
}
