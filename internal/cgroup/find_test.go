package cgroup

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// tree lays out files as a cgroup file system would, for the version that this host isn't running.
func tree(t *testing.T, files map[string]string) string {
	top := t.TempDir()
	for name, content := range files {
		dir := filepath.Join(top, filepath.Dir(name))
		err := os.MkdirAll(dir, 0o755)
		for name, content := range map[string]string{"cgroup.procs": "", filepath.Base(name): content} {
			if err == nil {
				err = os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644)
			}
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return top
}

func TestFindingOnV1(t *testing.T) {
	top := tree(t, map[string]string{"mem/job/tasks": "", "cpu,cpuacct/tasks": "", "cpuset/tasks": "", "pids/tasks": ""})
	mounts := strings.ReplaceAll(`1 0 0:1 /box TOP/mem rw shared:1 - cgroup cgroup rw,memory
2 0 0:2 / TOP/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct
3 0 0:3 / TOP/cpuset rw - cgroup cgroup rw,cpuset
4 0 0:4 /elsewhere TOP/pids rw - cgroup cgroup rw,pids
5 0 0:5 / TOP/unified rw - cgroup2 cgroup2 rw`, "TOP", top)
	got := find(mounts, "4:memory:/box/job\n3:cpu,cpuacct:/\n2:cpuset:/\n1:pids:/\n0::/")
	want := map[Controller]string{Memory: top + "/mem/job", CPU: top + "/cpu,cpuacct", cpuacct: top + "/cpu,cpuacct"}
	if got.V2 || !maps.Equal(got.Dirs, want) {
		t.Errorf("got %+v", got)
	}
}

func TestFindingOnV2(t *testing.T) {
	top := tree(t, map[string]string{
		"cgroup.subtree_control": "cpu io memory pids", "slice/cgroup.subtree_control": "memory pids", "slice/scope/cgroup.subtree_control": "",
		"unit/cgroup.subtree_control": "cpu memory pids", "unit/" + serverLeaf + "/cgroup.subtree_control": "",
	})
	for own, want := range map[string]map[Controller]string{
		"/slice/scope":        {Memory: top + "/slice", PIDs: top + "/slice"},
		"/unit/" + serverLeaf: {Memory: top + "/unit", PIDs: top + "/unit", CPU: top + "/unit"},
		"/../outside":         {},
	} {
		if got := find("1 0 0:1 / "+top+" rw - cgroup2 cgroup2 rw", "0::"+own); !maps.Equal(got.Dirs, want) {
			t.Errorf("from %s: got %+v", own, got)
		}
	}
}

func TestTheFilesOfV2(t *testing.T) {
	dir := tree(t, map[string]string{
		"memory.max": "max", "cpu.max": "max 100000", "pids.max": "max", "memory.current": "5\n", "memory.peak": "7\n",
		"memory.events": "oom 3\noom_kill 1\noom_group_kill 0\n", "cpu.stat": "usage_usec 1500\nuser_usec 1\n",
	})
	g := Group{V2: true, Dirs: map[Controller]string{Memory: dir, CPU: dir, PIDs: dir}}
	if err := g.Set(Limits{MemoryBytes: 4096, CPUs: 0.001, PIDs: 9}); err != nil {
		t.Fatal(err)
	}
	if got := read(dir, "memory.max") + "," + read(dir, "cpu.max") + "," + read(dir, "pids.max"); got != "4096,1000 100000,9" {
		t.Errorf("wrote %s", got)
	}
	if g.Memory() != 5 || g.PeakMemory() != 7 || !g.OOMKilled() || g.CPUTime() != 1500*time.Microsecond {
		t.Errorf("read %d, %d, %v, %v", g.Memory(), g.PeakMemory(), g.OOMKilled(), g.CPUTime())
	}
}
