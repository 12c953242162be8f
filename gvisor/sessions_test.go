package gvisor_test

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gvisor/gvisortest"
	"github.com/rung/rung/image"
	"github.com/rung/rung/internal/cgroup"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/tiers/tiertest"
)

func TestSessions(t *testing.T) { tiertest.Sessions(t, gvisortest.New(t).(tiers.Keeper)) }

func TestASessionOutlivesItsServer(t *testing.T) {
	first := newRig(t, lean(t))
	s := tiertest.OpenSession(t, first.Tier.(tiers.Keeper), api.Limits{})
	s.Print(t, api.RunRequest{Code: "kept = 42"})
	dir := s.Pause(t)
	running := s.Resume(t, dir, false)
	if err := first.Close(); err != nil {
		t.Fatal(err)
	}
	if <-running.Done(); !errors.Is(running.Err(), tiers.ErrBoxLost) {
		t.Errorf("the server's end left a box with %v", running.Err())
	}
	if _, err := s.Keeper.Resume(t.Context(), s.Spec, dir, false); api.CodeOf(err) != api.CodeTierUnavailable {
		t.Errorf("a resume on a closed rung gave %v", err)
	}

	// The next server has other folders, and reaches the image by another path.
	o := lean(t)
	moved := filepath.Join(t.TempDir(), "cache")
	if err := os.Symlink(o.CacheDir, moved); err != nil {
		t.Fatal(err)
	}
	o.CacheDir, o.Images = moved, image.Open(moved, t.TempDir())
	second := newRig(t, o)
	s.Keeper = second.Tier.(tiers.Keeper)
	resumed := s.Resume(t, dir, false)
	resumed.Expect(t, api.RunRequest{Code: "print(kept)"}, "42")

	t.Run("a sandbox that dies says so", func(t *testing.T) {
		sentries(sites(o.StateDir)[0], true)
		_, _, err := resumed.Try(t.Context(), sleeper)
		_, statErr := resumed.Files().Stat(t.Context(), ".")
		if !errors.Is(err, tiers.ErrBoxLost) || errors.Is(err, tiers.ErrBoxMemory) || !errors.Is(statErr, tiers.ErrBoxLost) {
			t.Errorf("got %v and %v", err, statErr)
		}
	})
	t.Run("a state that passes its checks but doesn't start is stale", func(t *testing.T) {
		path := filepath.Join(dir, "saved.json")
		record, err := os.ReadFile(path)
		unlisted := strings.Replace(string(record), `"checkpoint.img"`, `"other"`, 1)
		err = errors.Join(err, os.WriteFile(path, []byte(unlisted), 0o600), os.Rename(filepath.Join(dir, "checkpoint.img"), filepath.Join(dir, "other")))
		if err != nil {
			t.Fatal(err)
		}
		if _, err := s.Keeper.Resume(t.Context(), s.Spec, dir, false); !errors.Is(err, tiers.ErrStale) || !strings.Contains(err.Error(), "doesn't start") {
			t.Errorf("got %v", err)
		}
	})
	eventually(t, "no sandbox is left", func() bool { return sentries(sites(o.StateDir)[0], false) == 0 })
}

func TestASessionOutlivesAFullDiskButNotItsCgroup(t *testing.T) {
	r := newRig(t, lean(t))
	if len(r.Status().Unenforced) > 0 || os.Geteuid() != 0 {
		tiertest.Missing(t, errors.New("mounting a small disk takes root, and a memory limit takes cgroups"))
	}
	s := tiertest.OpenSession(t, r.Tier.(tiers.Keeper), api.Limits{})
	s.Print(t, api.RunRequest{Code: "kept = 42"})
	disk := t.TempDir()
	if err := syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=2m"); err != nil {
		tiertest.Missing(t, err)
	}
	defer syscall.Unmount(disk, syscall.MNT_DETACH) //nolint:errcheck // Removing the folder would fail too.
	err := s.Save(t.Context(), disk)
	if left, _ := os.ReadDir(disk); !errors.Is(err, syscall.ENOSPC) || len(left) > 0 {
		t.Fatalf("the save gave %v, and left %v", err, left)
	}
	s.Expect(t, api.RunRequest{Code: "print(kept)"}, "42")

	// A limit on the whole rung is one that the server can't see coming.
	var site cgroup.Group
	record, err := os.ReadFile(filepath.Join(sites(r.StateDir)[0], "cgroup.json"))
	if err := errors.Join(err, json.Unmarshal(record, &site), site.Set(cgroup.Limits{MemoryBytes: 200 << 20})); err != nil {
		t.Fatal(err)
	}
	if _, _, err := s.Try(t.Context(), api.RunRequest{Code: "b'x' * (400 << 20)"}); !errors.Is(err, tiers.ErrBoxLost) || !errors.Is(err, tiers.ErrBoxMemory) {
		t.Errorf("got %v", err)
	}
}

func TestAOneShotSandboxIsOutfitted(t *testing.T) {
	sandbox, program := newRig(t, lean(t)).acquire(t, api.RunRequest{Code: "import layered, os\nprint(layered.ONE, 'HTTP_PROXY' in os.environ)"})
	outfitter := sandbox.(tiers.Outfitter)
	if err := errors.Join(outfitter.Wire(t.Context(), tiertest.Answering("")), outfitter.Mount(t.Context(), tiertest.Layer(t))); err != nil {
		t.Fatal(err)
	}
	sink := tiers.NewCollector(1024)
	outcome, err := sandbox.Exec(t.Context(), program, sink)
	if err != nil {
		t.Fatal(err)
	}
	tiertest.Case{Want: tiertest.Want{Stdout: "1 True\n"}}.Check(t, sink.Reply(outcome))
}
