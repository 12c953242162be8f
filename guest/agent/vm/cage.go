package vm

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/rung/rung/api"
)

const (
	cgroupMount = "/cgroup"
	// The kernel's unit of CPU quota, and the least of it that it grants.
	periodMicros   = 100_000
	minQuotaMicros = 1000
	// spareTasks are for the threads that confine and start a runner. What holds
	// a program to exactly its limit is RLIMIT_NPROC, which the agent sets.
	spareTasks = 16
)

// makeCgroup returns the folder of the programs' cgroup. The agent stays outside it.
func makeCgroup() (*os.File, error) {
	const dir = cgroupMount + "/programs"
	err := errors.Join(
		os.WriteFile(cgroupMount+"/cgroup.subtree_control", []byte("+memory +cpu +pids"), 0),
		os.Mkdir(dir, 0o755),
		// Passing the limit ends the whole program, as on the other rungs.
		os.WriteFile(dir+"/memory.oom.group", []byte("1"), 0),
	)
	if err != nil {
		return nil, err
	}
	return os.Open(dir)
}

// cage is the cgroup on cgroupFD. No path in the sandbox leads to it.
type cage struct{}

func (cage) Enter(attr *syscall.SysProcAttr) {
	attr.UseCgroupFD, attr.CgroupFD = true, cgroupFD
	attr.Cloneflags |= unix.CLONE_NEWCGROUP | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS
}

func (c cage) Limit(limits api.Limits) error {
	return errors.Join(
		c.write("memory.max", fmt.Sprint(limits.MemoryMB<<20)),
		c.write("cpu.max", fmt.Sprint(max(int64(limits.CPUs*periodMicros), minQuotaMicros), periodMicros)),
		c.write("pids.max", fmt.Sprint(limits.Processes+spareTasks)),
	)
}

func (c cage) OOMKills() int64 { return field(c.read("memory.events"), "oom_kill") }

func (c cage) read(name string) string {
	file, err := c.open(name, unix.O_RDONLY)
	if err != nil {
		return ""
	}
	defer file.Close()
	text, _ := io.ReadAll(file)
	return string(text)
}

// field reads one of a file's "name value" lines.
func field(text, name string) int64 {
	_, rest, _ := strings.Cut("\n"+text, "\n"+name+" ")
	value, _, _ := strings.Cut(rest, "\n")
	n, _ := strconv.ParseInt(value, 10, 64)
	return n
}

func (c cage) write(name, value string) error {
	file, err := c.open(name, unix.O_WRONLY)
	if err != nil {
		return err
	}
	_, err = file.WriteString(value)
	return errors.Join(err, file.Close())
}

func (cage) open(name string, mode int) (*os.File, error) {
	fd, err := unix.Openat(cgroupFD, name, mode|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: name, Err: err}
	}
	return os.NewFile(uintptr(fd), name), nil
}
