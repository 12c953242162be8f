package microvm_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rung/rung/internal/cgroup"
	"github.com/rung/rung/tiers/tiertest"
)

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(tiertest.Patience); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("still waiting until", what)
		}
	}
}

// status returns a field of a process's status, or "" if it is gone.
func status(pid any, field string) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%v/status", pid))
	_, rest, _ := strings.Cut("\n"+string(text), "\n"+field+":\t")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

func running(pid int) bool {
	state := status(pid, "State")
	return state != "" && !strings.HasPrefix(state, "Z")
}

// vmms lists the VMMs that descend from a process.
func vmms(ancestor int) (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, _ := strconv.Atoi(entry.Name())
		if name := status(pid, "Name"); !strings.HasPrefix(name, "qemu-system") && !strings.HasPrefix(name, "firecracker") {
			continue
		}
		parent := status(pid, "PPid")
		if parent == strconv.Itoa(ancestor) || status(parent, "PPid") == strconv.Itoa(ancestor) {
			pids = append(pids, pid)
		}
	}
	return pids
}

func onlyVMM(t *testing.T, ancestor int) int {
	t.Helper()
	var pids []int
	eventually(t, "there is one VMM", func() bool { pids = vmms(ancestor); return len(pids) == 1 })
	return pids[0]
}

// checkConfined looks at a VMM from the outside.
func checkConfined(t *testing.T, pid int) {
	t.Helper()
	if status(pid, "Seccomp") != "2" || status(pid, "NoNewPrivs") != "1" || strings.Trim(status(pid, "CapEff"), "0") != "" {
		t.Errorf("the VMM has seccomp mode %s and capabilities %s", status(pid, "Seccomp"), status(pid, "CapEff"))
	}
	if groups, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid)); cgroup.Find().Has(cgroup.Memory) && !strings.Contains(string(groups), "/rung-") {
		t.Errorf("the VMM is in the cgroups %s", groups)
	}
	if os.Geteuid() != 0 {
		return
	}
	if uid, _ := strconv.Atoi(strings.Fields(status(pid, "Uid"))[0]); uid < 1<<30 {
		t.Errorf("the VMM has uid %d", uid)
	}
	ours, _ := os.Readlink("/proc/self/ns/net")
	if theirs, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/net", pid)); err != nil || theirs == ours {
		t.Errorf("the VMM is in the network %s: %v", theirs, err)
	}
	if _, err := os.Stat(fmt.Sprintf("/proc/%d/root/etc", pid)); err == nil && strings.HasPrefix(status(pid, "Name"), "firecracker") {
		t.Error("Firecracker sees the host's files")
	}
}

// cgroupsOf lists the cgroups that a server recorded in its folder.
func cgroupsOf(t *testing.T, site string) []string {
	t.Helper()
	var group cgroup.Group
	record, err := os.ReadFile(filepath.Join(site, "cgroup.json"))
	if err == nil {
		err = json.Unmarshal(record, &group)
	}
	if err != nil {
		t.Fatal(err)
	}
	return slices.Collect(maps.Values(group.Dirs))
}
