package agent

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// sandboxID is the user and the group of every program.
	sandboxID = 1000
	// confineName is the name under which the agent starts itself to become a program.
	confineName = "rung-confine"
)

// confineArgs is the command line that ConfineIfAsked takes. The environment
// travels in it, so that it can't steer the Go runtime while that is still root.
func confineArgs(processes int64, env map[string]string, argv []string) []string {
	args := []string{confineName, strconv.FormatInt(processes, 10)}
	for name, value := range env {
		args = append(args, name+"="+value)
	}
	return append(append(args, "--"), argv...)
}

// ConfineIfAsked must be the first call in main. Go can run no code between
// fork and exec, so the agent starts each program by way of its own
// executable. In that process this gives up all privileges, and never returns.
func ConfineIfAsked() {
	if len(os.Args) < 4 || os.Args[0] != confineName {
		return
	}
	// Only this thread is confined. The others end with the exec.
	runtime.LockOSThread()
	err := becomeProgram(os.Args[1], os.Args[2:])
	fmt.Fprintln(os.Stderr, "rung:", err)
	os.Exit(127)
}

func becomeProgram(processes string, args []string) error {
	var env []string
	var searchPath string
	for ; len(args) > 0 && args[0] != "--"; args = args[1:] {
		env = append(env, args[0])
		if value, ok := strings.CutPrefix(args[0], "PATH="); ok {
			searchPath = value
		}
	}
	limit, err := strconv.ParseUint(processes, 10, 64)
	if err != nil || len(args) < 2 {
		return errors.New("no command was given")
	}
	argv := args[1:]
	path, found := lookPath(argv[0], searchPath)
	if !found {
		return fmt.Errorf("%s: command not found", argv[0])
	}
	if err := dropPrivileges(limit); err != nil {
		return fmt.Errorf("confining the program: %w", err)
	}
	return fmt.Errorf("%s: %w", argv[0], syscall.Exec(path, argv, env))
}

func lookPath(name, searchPath string) (string, bool) {
	if strings.Contains(name, "/") {
		return name, true
	}
	for dir := range strings.SplitSeq(searchPath, ":") {
		if info, err := os.Stat(dir + "/" + name); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return dir + "/" + name, true
		}
	}
	return "", false
}

func dropPrivileges(processes uint64) error {
	// Where memory runs out, the kernel should pick the program. Not every kernel has the file.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
	for capability := uintptr(0); ; capability++ {
		err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0)
		if errors.Is(err, unix.EINVAL) {
			break
		} else if err != nil {
			return fmt.Errorf("dropping capabilities: %w", err)
		}
	}
	var none [2]unix.CapUserData
	return errors.Join(
		unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{}),
		unix.Setrlimit(unix.RLIMIT_NPROC, &unix.Rlimit{Cur: processes, Max: processes}),
		onThisThread(unix.SYS_SETGROUPS, 0),
		onThisThread(unix.SYS_SETRESGID, sandboxID),
		onThisThread(unix.SYS_SETRESUID, sandboxID),
		unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]),
		unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0),
		installFilter(),
	)
}

// onThisThread changes one thread's ids. Go's wrappers change every thread's, and each would count as a process.
func onThisThread(call, id uintptr) error {
	if _, _, errno := unix.RawSyscall(call, id, id, id); errno != 0 {
		return fmt.Errorf("changing user: %w", errno)
	}
	return nil
}
