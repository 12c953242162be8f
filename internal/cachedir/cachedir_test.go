package cachedir

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
)

func TestAnEntryIsBuiltOnceAndAgainWhenDamaged(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "kind", "entry")
	var builds atomic.Int32
	ensure := func() {
		err := Ensure(t.Context(), dir, func(tmp string) error {
			builds.Add(1)
			return os.WriteFile(filepath.Join(tmp, "file"), []byte("whole"), 0o600)
		})
		if data, _ := os.ReadFile(filepath.Join(dir, "file")); err != nil || string(data) != "whole" {
			t.Errorf("got %q, %v", data, err)
		}
	}
	var wg sync.WaitGroup
	for range 5 {
		wg.Go(ensure)
	}
	wg.Wait()
	if err := os.WriteFile(filepath.Join(dir, "file"), []byte("whale"), 0o600); err != nil {
		t.Fatal(err)
	}
	ensure()
	if builds.Load() != 2 {
		t.Errorf("built %d times", builds.Load())
	}
}

func TestAFailedBuildLeavesNothingAndNamesTheCure(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "entry")
	err := Ensure(t.Context(), dir, func(string) error { return syscall.ENOSPC })
	if err == nil || !strings.Contains(err.Error(), "RUNG_CACHE_DIR") {
		t.Errorf("got %v", err)
	}
	if left, _ := filepath.Glob(dir + "*"); len(left) != 1 || left[0] != dir+".lock" {
		t.Errorf("left %v", left)
	}
}
