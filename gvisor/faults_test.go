package gvisor_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gvisor"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/tiers/tiertest"
)

func TestASandboxThatDiesBeforeItsProgramIsReplaced(t *testing.T) {
	o := lean(t)
	o.MemoryBudgetMB = 0
	r := newRig(t, o)
	site := sites(o.StateDir)[0]
	eventually(t, "each runtime is warm", func() bool { return r.Status().Warm == 4 })
	sandbox, program := r.acquire(t, api.RunRequest{Code: "print(1)"})
	if !sandbox.Info().Warm || r.Status().Busy != 1 {
		t.Errorf("got %+v from %+v", sandbox.Info(), r.Status())
	}
	// These are the one that is held, and the idle ones that would replace it.
	if n := sentries(site, true); n < 4 {
		t.Fatalf("found only %d sandboxes", n)
	}
	sink := tiers.NewCollector(100)
	outcome, err := sandbox.Exec(t.Context(), program, sink)
	if err != nil {
		t.Fatal(err)
	}
	tiertest.Case{Want: tiertest.Want{Stdout: "1\n"}}.Check(t, sink.Reply(outcome))
	tiertest.Case{Want: tiertest.Want{Stdout: "2\n"}}.Check(t, tiertest.Run(t, r, api.RunRequest{Language: api.Bash, Code: "echo 2"}))
	eventually(t, "the pool has recovered", func() bool { return r.Status().Warm >= 4 })

	if err := r.Close(); err != nil || len(sites(o.StateDir)) > 0 {
		t.Errorf("closing gave %v, and left %v", err, sites(o.StateDir))
	}
	eventually(t, "no sandbox is left", func() bool { return sentries(site, false) == 0 })
}

func TestASandboxThatDiesMidRunGivesAClearError(t *testing.T) {
	r := newRig(t, lean(t))
	for i, end := range []func(){func() { sentries(sites(r.StateDir)[0], true) }, func() { go r.Close() }} {
		want := []api.Code{api.CodeInternal, api.CodeTierUnavailable}[i]
		sandbox, program := r.acquire(t, sleeper)
		_, err := sandbox.Exec(t.Context(), program, onOutput{tiers.NewCollector(100), end})
		if api.CodeOf(err) != want || strings.Contains(err.Error(), "/") {
			t.Errorf("got %v, not %s", err, want)
		}
	}
}

func TestADamagedSnapshotIsMadeAgain(t *testing.T) {
	o := private(t, lean(t))
	damage := func() {
		pages, _ := filepath.Glob(filepath.Join(o.CacheDir, "snapshots", "gvisor", "*", "pages.img"))
		for _, file := range pages {
			if err := os.Truncate(file, 4096); err != nil {
				t.Fatal(err)
			}
		}
	}
	mended := func(r *rig, before string) (seed string) {
		eventually(t, "sandboxes are clones again", func() bool { seed = r.seed(t); return seed == r.seed(t) })
		if seed == before || !strings.Contains(r.said.String(), "damaged") {
			t.Errorf("the seed went from %s to %s, and the log says %q", before, seed, r.said)
		}
		return seed
	}

	first, second := newRig(t, o), newRig(t, o)
	seed := first.seed(t)
	if other := second.seed(t); other != seed {
		t.Fatalf("two servers have the seeds %s and %s", seed, other)
	}
	damage()
	seed, other := mended(first, seed), mended(second, seed)
	if other != seed {
		t.Errorf("each server made its own: %s and %s", seed, other)
	}
	if err := errors.Join(first.Close(), second.Close()); err != nil {
		t.Fatal(err)
	}

	damage()
	mended(newRig(t, o), seed)
	if left, _ := filepath.Glob(filepath.Join(o.CacheDir, "snapshots", "gvisor", "*", "pages.img")); len(left) != 1 {
		t.Errorf("the cache holds %v", left)
	}
}

func TestSandboxesBootOnlyIfRestoresKeepFailing(t *testing.T) {
	o := private(t, lean(t))
	pinned := o.Runsc
	o.Runsc = filepath.Join(t.TempDir(), "runsc")
	// The file once has one restore killed, and the file always has each fail.
	script := `#!/bin/sh
case "$*" in *' restore '*)
	/bin/rm "$0.once" 2>/dev/null && kill -9 $$
	[ -e "$0.always" ] && echo not today >&2 && exit 1
esac
exec "$0.real" "$@"
`
	err := errors.Join(os.WriteFile(o.Runsc, []byte(script), 0o755), os.Symlink(pinned, o.Runsc+".real"),
		os.Symlink(filepath.Join(filepath.Dir(pinned), "gvisor-bin"), filepath.Join(filepath.Dir(o.Runsc), "gvisor-bin")))
	if err != nil {
		t.Fatal(err)
	}
	r := newRig(t, o)
	seed := r.seed(t)
	if err := os.WriteFile(o.Runsc+".once", nil, 0o644); err != nil {
		t.Fatal(err)
	}
	if after := r.seed(t); after != seed || !strings.Contains(r.said.String(), "trying another") {
		t.Errorf("after one killed restore the seed went from %s to %s, and the log says %q", seed, after, r.said)
	}
	if err := os.WriteFile(o.Runsc+".always", nil, 0o644); err != nil {
		t.Fatal(err)
	}
	if a, b := r.seed(t), r.seed(t); a == b || !strings.Contains(r.said.String(), "not today") {
		t.Errorf("the seeds are %s and %s, and the log says %q", a, b, r.said)
	}
}

func TestAFullDiskStopsSetupButNotTheRung(t *testing.T) {
	o := private(t, lean(t))
	if err := syscall.Mount("tmpfs", o.CacheDir, "tmpfs", 0, "size=256k"); err != nil {
		t.Skipf("making a small disk takes root: %v", err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(o.CacheDir, syscall.MNT_DETACH) })
	if err := gvisor.Setup(t.Context(), o, nil); err == nil || !strings.Contains(err.Error(), "free some disk") {
		t.Errorf("setup gave %v", err)
	}
	r := newRig(t, o)
	if got := r.print(t, "1"); got != "1" || !strings.Contains(r.said.String(), "free some disk") {
		t.Errorf("it printed %q, and the log says %q", got, r.said)
	}
}

func TestARunscThatIsNoneIsNamed(t *testing.T) {
	o := lean(t)
	for _, o.Runsc = range []string{"/nowhere/runsc", "true"} {
		if s := gvisor.Check(t.Context(), o); s.Available || !s.Lacking && !strings.Contains(s.Reason, "RUNG_RUNSC") {
			t.Errorf("%s: %+v", o.Runsc, s)
		}
	}
}
