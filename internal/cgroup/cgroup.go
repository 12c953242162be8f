// Package cgroup limits and measures groups of host processes, on cgroup v1 and v2.
package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Controller is a resource that a Group can limit.
type Controller string

// The controllers.
const (
	Memory Controller = "memory"
	CPU    Controller = "cpu"
	PIDs   Controller = "pids"
	// cpuacct measures CPU time on v1. On v2 every group does.
	cpuacct Controller = "cpuacct"
)

// Group is a cgroup, across the controllers that this process may use. The zero
// Group has none: it limits nothing and measures nothing, without errors.
// A Group survives JSON, so that a later process can remove it.
type Group struct {
	V2   bool                  `json:"v2"`
	Dirs map[Controller]string `json:"dirs"`
}

// Has says whether the group can enforce a controller's limit.
func (g Group) Has(c Controller) bool { return g.Dirs[c] != "" }

// Child names a group below g, without making it.
func (g Group) Child(name string) Group {
	child := Group{V2: g.V2, Dirs: map[Controller]string{}}
	for c, dir := range g.Dirs {
		child.Dirs[c] = filepath.Join(dir, name)
	}
	return child
}

// Make creates the group. Its parent must hold no processes of its own.
func (g Group) Make() error {
	for _, dir := range g.dirs() {
		if g.V2 {
			if err := enable(filepath.Dir(dir), slices.Collect(maps.Keys(g.Dirs))); err != nil {
				return err
			}
		}
		if err := os.Mkdir(dir, 0o755); err != nil {
			return errors.Join(err, g.Remove())
		}
	}
	return nil
}

// Enclose changes cmd so that it joins the group before its first instruction,
// and so before it can fork. It must start with this process's credentials.
func (g Group) Enclose(cmd *exec.Cmd) {
	if len(g.Dirs) == 0 {
		return
	}
	// On v1 a thread that moves itself takes no global lock, and a shell has only one.
	file := "tasks"
	if g.V2 {
		file = "cgroup.procs"
	}
	args := []string{"sh", "-c", `until [ "$1" = -- ]; do echo 0 >"$1" || exit; shift; done; shift; exec "$@"`, "sh"}
	for _, dir := range g.dirs() {
		args = append(args, filepath.Join(dir, file))
	}
	cmd.Path, cmd.Args = "/bin/sh", slices.Concat(args, []string{"--", cmd.Path}, cmd.Args[1:])
}

// Add moves a running process into the group. Its children and the memory that it already has stay behind.
func (g Group) Add(pid int) error {
	for _, dir := range g.dirs() {
		if err := write(dir, "cgroup.procs", pid); err != nil {
			return err
		}
	}
	return nil
}

// Remove kills the processes of the group and of those below it, and removes
// them all. A group that doesn't exist is no error.
func (g Group) Remove() error {
	deadline := time.Now().Add(time.Minute)
	var errs []error
	for _, dir := range g.dirs() {
		errs = append(errs, remove(dir, deadline))
	}
	return errors.Join(errs...)
}

func remove(dir string, deadline time.Time) error {
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		err := syscall.Rmdir(dir)
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if !errors.Is(err, syscall.EBUSY) || time.Now().After(deadline) {
			return fmt.Errorf("removing the cgroup %s: %w", dir, err)
		}
		kill(dir)
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if entry.IsDir() {
				if err := remove(filepath.Join(dir, entry.Name()), deadline); err != nil {
					return err
				}
			}
		}
		time.Sleep(pause)
	}
}

// kill takes a handle on each process and then looks again, so that an id
// that has meanwhile passed to a stranger is never signalled.
func kill(dir string) {
	handles := map[int]*os.Process{}
	for _, pid := range processes(dir) {
		if p, err := os.FindProcess(pid); err == nil {
			handles[pid] = p
		}
	}
	members := processes(dir)
	for pid, p := range handles {
		if slices.Contains(members, pid) {
			_ = p.Kill()
		}
		_ = p.Release()
	}
}

func processes(dir string) []int {
	var pids []int
	for field := range strings.FieldsSeq(read(dir, "cgroup.procs")) {
		// A process of another PID namespace is listed as 0.
		if pid, _ := strconv.Atoi(field); pid > 0 && !slices.Contains(pids, pid) {
			pids = append(pids, pid)
		}
	}
	return pids
}

func (g Group) dirs() []string { return slices.Compact(slices.Sorted(maps.Values(g.Dirs))) }

// read gives "" for a file that this kernel lacks.
func read(dir, name string) string {
	if dir == "" {
		return ""
	}
	data, _ := os.ReadFile(filepath.Join(dir, name))
	return strings.TrimSpace(string(data))
}

func write(dir, name string, value any) error {
	f, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_TRUNC, 0)
	if err != nil {
		return err
	}
	_, err = fmt.Fprint(f, value)
	return errors.Join(err, f.Close())
}
