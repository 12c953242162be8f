package gvisor_test

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rung/rung/gvisor"
	"github.com/rung/rung/image"
	"github.com/rung/rung/internal/cgroup"
	"github.com/rung/rung/internal/child"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/tiers/tiertest"
)

// The tests here run themselves again, as a server in a process of its own.
const serverVariable = "RUNG_TEST_GVISOR_SERVER"

type serverPaths struct{ ImageCache, Cache, State, Agent, Runsc string }

func (p serverPaths) env() []string {
	text, _ := json.Marshal(p)
	return append(os.Environ(), serverVariable+"="+string(text))
}

// asServer returns the rung that the parent test asked for, or nil in the parent.
func asServer(t *testing.T) *rig {
	var p serverPaths
	if json.Unmarshal([]byte(os.Getenv(serverVariable)), &p) != nil {
		return nil
	}
	o := gvisor.Options{Runsc: p.Runsc}
	o.CacheDir, o.StateDir, o.AgentPath, o.MemoryBudgetMB = p.Cache, p.State, p.Agent, -1
	o.Images = image.Open(p.ImageCache, p.State)
	return newRig(t, o)
}

func TestAKilledServerLeavesNoSandboxAndTheNextSweepsOnlyItsRemains(t *testing.T) {
	if r := asServer(t); r != nil {
		sandbox, program := r.acquire(t, sleeper)
		_, err := sandbox.Exec(t.Context(), program, onOutput{tiers.NewCollector(100), func() { fmt.Println("up") }})
		t.Fatalf("it wasn't killed: %v", err)
	}
	o := lean(t)
	neighbour := newRig(t, o)
	held, program := neighbour.acquire(t, sleeper)
	living := sites(o.StateDir)[0]

	server := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	server.Env = serverPaths{o.CacheDir, o.CacheDir, o.StateDir, o.AgentPath, o.Runsc}.env()
	out, err := server.StdoutPipe()
	if err == nil {
		err = child.Start(server)
	}
	if err != nil {
		t.Fatal(err)
	}
	lines := bufio.NewReader(out)
	if line, _ := lines.ReadString('\n'); line != "up\n" {
		rest, _ := lines.ReadString(0)
		t.Fatalf("the server said: %s%s", line, rest)
	}
	dead := slices.DeleteFunc(sites(o.StateDir), func(site string) bool { return site == living })[0]
	group := cgroup.Find().Child(filepath.Base(dead))
	if sentries(dead, false) == 0 {
		t.Error("the server has no sandbox")
	}
	_, _ = server.Process.Kill(), server.Wait()
	eventually(t, "its sandbox has died", func() bool { return sentries(dead, false) == 0 })

	remains := slices.AppendSeq([]string{dead}, maps.Values(group.Dirs))
	for _, wanted := range []bool{true, false} {
		for _, path := range remains {
			if _, err := os.Stat(path); (err == nil) != wanted {
				t.Errorf("%s: %v", path, err)
			}
		}
		if wanted {
			newRig(t, o)
		}
	}
	if mounts, _ := os.ReadFile("/proc/self/mountinfo"); strings.Contains(string(mounts), o.StateDir) {
		t.Error("a mount is left")
	}
	program.Code = []byte("pass")
	if _, err := held.Exec(t.Context(), program, tiers.NewCollector(100)); err != nil || neighbour.said.String() != "" {
		t.Errorf("the neighbour got %v, and its log says %q", err, neighbour.said)
	}
}

func TestWithoutRoot(t *testing.T) {
	if r := asServer(t); r != nil {
		if got := r.Status().Unenforced; !slices.Equal(got, []string{"memory_mb", "cpus"}) {
			t.Errorf("%v are unenforced", got)
		}
		if a, b := r.seed(t), r.seed(t); a != b {
			t.Errorf("sandboxes aren't clones: %s", r.said)
		}
		tiertest.Linux(t, r)
		return
	}
	if os.Geteuid() != 0 {
		t.Skip("the other tests already run without root")
	}
	o := lean(t)
	newRig(t, o)
	// The user may be unable to reach the cache or this test by their paths, so they are mounted in its home.
	home, err := os.MkdirTemp("", "rung-user-")
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(home)
	const user = 54321
	if err := errors.Join(os.Chown(home, user, user), os.Mkdir(filepath.Join(home, "shared"), 0o755)); err != nil {
		t.Fatal(err)
	}
	paths := serverPaths{ImageCache: home + "/shared", Cache: home + "/cache", State: home + "/state", Agent: home + "/agent"}
	paths.Runsc = strings.Replace(private(t, o).Runsc, o.CacheDir, paths.ImageCache, 1)
	server := exec.Command("sh", "-ec", `install "$2" "$1/test"; install "$3" "$1/agent"; mount --bind -o ro "$4" "$1/shared"; cd "$1"
		exec setpriv --reuid "$5" --regid "$5" --clear-groups --pdeathsig keep ./test -test.v -test.run "^$6$"`,
		"sh", home, os.Args[0], o.AgentPath, o.CacheDir, fmt.Sprint(user), t.Name())
	server.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	var said strings.Builder
	server.Env, server.Stdout = paths.env(), &said
	if err := child.Run(server); err != nil {
		t.Fatalf("%v\n%s", err, &said)
	}
	if !strings.Contains(said.String(), "--- PASS: "+t.Name()+" ") {
		tiertest.Missing(t, errors.New(said.String()))
	}
}
