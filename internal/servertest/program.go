package servertest

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/rung/rung/internal/cachedir"
	"github.com/rung/rung/internal/child"
)

// Program returns the path of rung, built from this checkout.
func Program(t testing.TB) string {
	t.Helper()
	// A machine without Go is given the program.
	if path := os.Getenv("RUNG_TEST_SERVER"); path != "" {
		return path
	}
	// Go leaves a program alone if it is up to date, so of all the packages' tests only one links it.
	shared := filepath.Join(CacheDir(t), "rung")
	unlock, err := cachedir.Lock(t.Context(), shared+".lock")
	if err != nil {
		t.Fatal(err)
	}
	defer unlock()
	build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", shared, "github.com/rung/rung/cmd/rung")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	// Another checkout may replace the shared one. A copy made by this process could be
	// held open for writing by a child that is being forked, and would then fail to start.
	own := filepath.Join(t.TempDir(), "rung")
	if err := cmp.Or(child.Run(build), child.Run(exec.Command("cp", shared, own))); err != nil {
		t.Fatal(fmt.Errorf("building the server: %w", err))
	}
	return own
}

// CacheDir is where tests keep what they build or install. It may not exist yet.
func CacheDir(t testing.TB) string {
	t.Helper()
	cache, err := cachedir.Default()
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Join(cache, "tests")
}
