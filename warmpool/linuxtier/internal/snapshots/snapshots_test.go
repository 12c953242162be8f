package snapshots

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

type fixture struct {
	Store
	t      *testing.T
	builds atomic.Int32
}

func newFixture(t *testing.T) *fixture {
	return &fixture{Store: Store{Dir: t.TempDir(), Log: slog.New(slog.DiscardHandler)}, t: t}
}

func (f *fixture) get(key, bad string) *Snapshot {
	s, err := f.Get(f.t.Context(), key, bad, func(dir string) error {
		f.builds.Add(1)
		return os.WriteFile(filepath.Join(dir, "pages"), []byte("pages"), 0o644)
	})
	if err != nil {
		f.t.Error(err)
	}
	return s
}

func exists(s *Snapshot) bool {
	_, err := os.Stat(s.Dir)
	return err == nil
}

func TestOneOfSeveralBuilds(t *testing.T) {
	f := newFixture(t)
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() { f.get("k", "").Release() })
	}
	if wg.Wait(); f.builds.Load() != 1 {
		t.Errorf("%d builds", f.builds.Load())
	}
}

func TestDamageIsNoticedAndMended(t *testing.T) {
	f := newFixture(t)
	damaged := f.get("k", "")
	if damaged.Changed() {
		t.Error("a new snapshot counts as changed")
	}
	if err := os.WriteFile(filepath.Join(damaged.Dir, "pages"), []byte("pag"), 0o644); err != nil {
		t.Fatal(err)
	}
	fresh := f.get("k", "")
	if !damaged.Changed() || fresh.Dir == damaged.Dir {
		t.Errorf("changed %v, then got %s again", damaged.Changed(), fresh.Dir)
	}
	// A second process that found the same one bad takes the first's remedy.
	if again := f.get("k", damaged.Dir); again.Dir != fresh.Dir || f.builds.Load() != 2 {
		t.Errorf("got %s after %d builds", again.Dir, f.builds.Load())
	}
	if f.get("k", fresh.Dir).Dir == fresh.Dir {
		t.Error("got back the one that was called bad")
	}
}

func TestAnOldSnapshotIsReplacedButStaysWhileHeld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		old := f.get("k", "")
		clone := old.Hold()
		if time.Sleep(MaxAge - time.Minute); old.Old() {
			t.Error("old too soon")
		}
		time.Sleep(2 * time.Minute)
		old.Release()
		if fresh := f.get("k", ""); !old.Old() || fresh.Dir == old.Dir || !exists(old) {
			t.Errorf("old %v, kept %v, then got %s", old.Old(), exists(old), fresh.Dir)
		}
		clone.Release()
		if f.get("other", ""); exists(old) {
			t.Error("it outlived its last holder")
		}
	})
}

func TestUnusedKeysArePruned(t *testing.T) {
	f := newFixture(t)
	var all []*Snapshot
	for i := range spareKeys + 4 {
		s := f.get(fmt.Sprint("k", i), "")
		used := time.Now().Add(time.Duration(i-100) * time.Minute)
		if err := os.Chtimes(s.Dir, used, used); err != nil {
			t.Fatal(err)
		}
		if all = append(all, s); i > 0 {
			s.Release()
		}
	}
	for i, s := range all {
		if want := i == 0 || i > 2; exists(s) != want {
			t.Errorf("snapshot %d: kept is %v", i, !want)
		}
	}
	all[0].Release()
}

func TestAFailedOrInterruptedBuildLeavesNothing(t *testing.T) {
	f := newFixture(t)
	if err := os.Mkdir(filepath.Join(f.Dir, "k-1.partial"), 0o755); err != nil {
		t.Fatal(err)
	}
	_, err := f.Get(t.Context(), "k", "", func(string) error { return syscall.ENOSPC })
	if !errors.Is(err, syscall.ENOSPC) || len(f.entries("k")) != 0 {
		t.Errorf("got %v, and %v", err, f.entries("k"))
	}
	if !exists(f.get("k", "")) {
		t.Error("no snapshot afterwards")
	}
}
