package wasm

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/internal/cachedir"
	"github.com/rung/rung/tiers/tiertest"
)

// bothEngines prepares the two Pythons in the usual cache, and builds neither.
func bothEngines(t *testing.T) {
	t.Helper()
	if Installed(Options{}) != Tuned {
		tiertest.Missing(t, errors.New("the tuned Python engine isn't built; run `rung setup`"))
	}
	for _, python := range []PythonEngine{Stock, Tuned} {
		if err := Setup(t.Context(), Options{Python: python}, nil); err != nil {
			tiertest.Missing(t, err)
		}
	}
}

// borrow links the usual cache's entries, of the tuned engine or of the others, into another.
func borrow(t *testing.T, cacheDir string, tuned bool) {
	t.Helper()
	shared, _ := cachedir.Default()
	entries, _ := filepath.Glob(filepath.Join(shared, "wasm", "*"))
	err := os.MkdirAll(filepath.Join(cacheDir, "wasm"), 0o755)
	for _, entry := range entries {
		if name := filepath.Base(entry); filepath.Ext(name) == "" && strings.HasPrefix(name, "python-tuned-") == tuned {
			err = errors.Join(err, os.Symlink(entry, filepath.Join(cacheDir, "wasm", name)))
		}
	}
	if err != nil {
		t.Fatal(err)
	}
}

// version runs a program, checks that its route names the Python that ran it, and returns that.
func version(t *testing.T, s *sandbox) string {
	t.Helper()
	defer s.Release()
	_, program := tiertest.Prepare(api.RunRequest{Code: "import sys; sys.exit(sys.version_info[1])"})
	outcome, err := s.Exec(t.Context(), program, nil)
	if err != nil {
		t.Error(err)
		return ""
	}
	minor := map[int]string{12: "3.12", 13: "3.13"}[outcome.ExitCode]
	if !strings.HasPrefix(s.Info().Runtime, "CPython "+minor+".") {
		t.Errorf("%s ended with %d", s.Info().Runtime, outcome.ExitCode)
	}
	return minor
}

func TestTheTunedEngineTakesOverAndGivesWayWithNoFailedRun(t *testing.T) {
	bothEngines(t)
	t.Setenv("PATH", "") // So this host can neither fetch nor build.
	options := Options{CacheDir: t.TempDir(), Python: Auto}
	borrow(t, options.CacheDir, false)
	if found, err := Check(options); err != nil || found.Engine != Stock || !strings.Contains(found.Why, "mmdebstrap") {
		t.Errorf("Check says %+v, %v", found, err)
	}
	tier := start(t, options)
	early := hold(t, tier, "a")

	var traffic sync.WaitGroup
	done := make(chan struct{})
	traffic.Go(func() {
		spec, _ := tiertest.Prepare(api.RunRequest{User: "b"})
		for {
			s, err := tier.Acquire(t.Context(), spec)
			if err != nil {
				t.Error(err)
				return
			}
			version(t, s.(*sandbox))
			select {
			case <-done:
				return
			default:
			}
		}
	})
	borrow(t, options.CacheDir, true)
	err := tier.adopt(t.Context(), tier.options.tuned(), silent)
	close(done)
	traffic.Wait()
	if err != nil {
		t.Error(err)
	}
	if got := version(t, early); got != "3.12" {
		t.Errorf("a run that had begun got %s", got)
	}
	for _, tenant := range []string{"a", "b", "c"} {
		if got := version(t, hold(t, tier, tenant)); got != "3.13" {
			t.Errorf("%s got %s", tenant, got)
		}
	}
	if found, err := Check(options); err != nil || found.Engine != Tuned || found.Why != "" {
		t.Errorf("Check says %+v, %v", found, err)
	}

	// With the tuned engine gone from the cache, a new worker is a stock one.
	sources, _ := filepath.Glob(filepath.Join(options.CacheDir, "wasm", "python-tuned-source-*"))
	for _, link := range sources {
		_ = os.Remove(link)
	}
	p, err := tier.startWorker(t.Context(), pythonEngine)
	if err != nil {
		t.Fatal(err)
	}
	if p.kill(); p.runtime != "CPython 3.12.0" {
		t.Errorf("it runs %s", p.runtime)
	}
}

func TestEveryEnginesCodeIsCompacted(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("only x86-64 code is compacted")
	}
	bothEngines(t)
	options, _ := Options{}.complete()
	for _, name := range interpreterEngines {
		for _, cache := range options.candidates(name) {
			if err := cache.Compacted(); err != nil {
				t.Errorf("%s: %v", cache.Name(), err)
			}
		}
	}
}
