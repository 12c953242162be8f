package agent

import (
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// refused are the system calls that give a program EPERM.
var refused = []uint32{
	unix.SYS_PTRACE, unix.SYS_PROCESS_VM_READV, unix.SYS_PROCESS_VM_WRITEV, unix.SYS_PIDFD_GETFD,
	unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_CHROOT, unix.SYS_OPEN_TREE, unix.SYS_MOVE_MOUNT,
	unix.SYS_FSOPEN, unix.SYS_FSCONFIG, unix.SYS_FSMOUNT, unix.SYS_FSPICK, unix.SYS_MOUNT_SETATTR,
	unix.SYS_UNSHARE, unix.SYS_SETNS, unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY,
	unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_OPEN_BY_HANDLE_AT, unix.SYS_SYSLOG,
	unix.SYS_INIT_MODULE, unix.SYS_FINIT_MODULE, unix.SYS_DELETE_MODULE, unix.SYS_KEXEC_LOAD,
}

// absent are those that give ENOSYS, on which libraries fall back. A filter can't read clone3's flags.
var absent = []uint32{unix.SYS_CLONE3, unix.SYS_IO_URING_SETUP}

// Offsets in struct seccomp_data, on a little-endian machine.
const (
	atNumber   = 0
	atArch     = 4
	atFirstArg = 16
	// x32 marks the numbers of a second ABI on amd64.
	x32 = 0x40000000
)

// filter assembles the program by hand: a policy library's tables would be built at every start of a program.
func filter(arch uint32) []unix.SockFilter {
	var code []unix.SockFilter
	load := func(offset uint32) {
		code = append(code, unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset})
	}
	give := func(action uint32) { code = append(code, unix.SockFilter{Code: unix.BPF_RET, K: action}) }
	jump := func(test uint16, k uint32, ifTrue, ifFalse uint8) {
		code = append(code, unix.SockFilter{Code: unix.BPF_JMP | test, K: k, Jt: ifTrue, Jf: ifFalse})
	}
	refuseIf := func(test uint16, k uint32, errno unix.Errno) {
		jump(test, k, 0, 1)
		give(unix.SECCOMP_RET_ERRNO | uint32(errno))
	}
	load(atArch)
	jump(unix.BPF_JEQ, arch, 1, 0)
	give(unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS))
	load(atNumber)
	refuseIf(unix.BPF_JGE, x32, unix.ENOSYS)
	for _, call := range refused {
		refuseIf(unix.BPF_JEQ, call, unix.EPERM)
	}
	for _, call := range absent {
		refuseIf(unix.BPF_JEQ, call, unix.ENOSYS)
	}
	jump(unix.BPF_JEQ, unix.SYS_CLONE, 0, 3)
	load(atFirstArg)
	refuseIf(unix.BPF_JSET, unix.CLONE_NEWUSER, unix.EPERM)
	// A VM's channel may be a vsock, and a program has no business with the host's side of it.
	load(atNumber)
	jump(unix.BPF_JEQ, unix.SYS_SOCKET, 0, 3)
	load(atFirstArg)
	refuseIf(unix.BPF_JEQ, unix.AF_VSOCK, unix.EPERM)
	give(unix.SECCOMP_RET_ALLOW)
	return code
}

func installFilter() error {
	arch, ok := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	if !ok {
		return fmt.Errorf("there is no seccomp filter for %s", runtime.GOARCH)
	}
	code := filter(arch)
	program := unix.SockFprog{Len: uint16(len(code)), Filter: &code[0]}
	if _, _, errno := unix.RawSyscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return fmt.Errorf("installing the seccomp filter: %w", errno)
	}
	return nil
}
