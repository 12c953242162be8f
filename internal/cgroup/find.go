package cgroup

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// serverLeaf is where the processes of a delegated v2 group are moved, since a
// group can't both hold processes and limit its children.
const serverLeaf = "rung-server"

var limiting = []Controller{Memory, CPU, PIDs}

// Find returns the group under which this process may make its own: the one it
// runs in where possible, so that the operator's limits cover the sandboxes too.
// Controllers that it may not use are left out.
func Find() Group { return find(read("/proc/self", "mountinfo"), read("/proc/self", "cgroup")) }

func find(mountinfo, membership string) Group {
	v1 := Group{Dirs: map[Controller]string{}}
	for _, c := range append(limiting, cpuacct) {
		if _, dir := locate(mountinfo, membership, c); dir != "" && writable(dir) {
			v1.Dirs[c] = dir
		}
	}
	if top, dir := locate(mountinfo, membership, ""); len(v1.Dirs) == 0 && dir != "" {
		return findV2(top, dir)
	}
	return v1
}

// locate finds where a v1 controller is mounted, or v2 for "", and this process's group in it.
func locate(mountinfo, membership string, c Controller) (top, dir string) {
	listed := func(list string) bool { return slices.Contains(strings.Split(list, ","), string(c)) }
	var own string
	for line := range strings.Lines(membership) {
		if parts := strings.SplitN(strings.TrimSpace(line), ":", 3); len(parts) == 3 && listed(parts[1]) {
			own = parts[2]
		}
	}
	// This is how a group outside the process's cgroup namespace is shown.
	if strings.HasPrefix(own, "/..") {
		return "", ""
	}
	for line := range strings.Lines(mountinfo) {
		before, after, _ := strings.Cut(line, " - ")
		mount, super := strings.Fields(before), strings.Fields(after)
		if len(mount) < 5 || len(super) < 3 || strings.HasPrefix(mount[3], "/..") {
			continue
		}
		if c == "" && super[0] == "cgroup2" || super[0] == "cgroup" && listed(super[2]) {
			if rel, err := filepath.Rel(mount[3], own); err == nil && filepath.IsLocal(rel) {
				top, dir = mount[4], filepath.Join(mount[4], rel)
			}
		}
	}
	return top, dir
}

// findV2 takes the process's own group if that was handed over to it, and
// otherwise the nearest one above that is open to it and limits memory.
func findV2(top, own string) Group {
	if filepath.Base(own) == serverLeaf && own != top {
		own = filepath.Dir(own)
	}
	if writable(own) && (own == top || delegated(own)) {
		offered := controllers(own, "cgroup.controllers")
		if enable(own, offered) != nil {
			vacate(own)
			_ = enable(own, offered)
		}
	}
	group := Group{V2: true, Dirs: map[Controller]string{}}
	for dir := own; ; dir = filepath.Dir(dir) {
		if enabled := controllers(dir, "cgroup.subtree_control"); writable(dir) && slices.Contains(enabled, Memory) {
			_ = enable(dir, controllers(dir, "cgroup.controllers"))
			for _, c := range controllers(dir, "cgroup.subtree_control") {
				group.Dirs[c] = dir
			}
			return group
		}
		if dir == top {
			return group
		}
	}
}

// delegated recognises systemd's Delegate=yes, by its mark or by the change of owner.
func delegated(dir string) bool {
	for _, mark := range []string{"user.delegate", "trusted.delegate"} {
		if _, err := unix.Getxattr(dir, mark, nil); err == nil {
			return true
		}
	}
	return os.Geteuid() != 0 && !writable(filepath.Dir(dir))
}

// vacate moves a group's processes to its leaf. It goes round again for those forked meanwhile.
func vacate(dir string) {
	leaf := filepath.Join(dir, serverLeaf)
	_ = os.Mkdir(leaf, 0o755)
	for range 5 {
		for _, pid := range processes(dir) {
			_ = write(leaf, "cgroup.procs", pid)
		}
	}
}

func controllers(dir, file string) []Controller {
	named := strings.Fields(read(dir, file))
	return slices.DeleteFunc(slices.Clone(limiting), func(c Controller) bool { return !slices.Contains(named, string(c)) })
}

// enable lets the children of a v2 group use the controllers.
func enable(dir string, wanted []Controller) error {
	var change []string
	enabled := controllers(dir, "cgroup.subtree_control")
	for _, c := range wanted {
		if !slices.Contains(enabled, c) {
			change = append(change, "+"+string(c))
		}
	}
	if len(change) == 0 {
		return nil
	}
	return write(dir, "cgroup.subtree_control", strings.Join(change, " "))
}

func writable(dir string) bool {
	return unix.Access(dir, unix.W_OK) == nil && unix.Access(filepath.Join(dir, "cgroup.procs"), unix.W_OK) == nil
}
