// Package linuxtiertest gives tests what a rung with a Linux guest needs.
package linuxtiertest

import (
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/rung/rung/image/imagetest"
	"github.com/rung/rung/internal/cachedir"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/tiers/tiertest"
	"github.com/rung/rung/warmpool/linuxtier"
)

// Options uses the shared cache, with the default image in it, and a state folder of the test's own.
func Options(t testing.TB) linuxtier.Options {
	t.Helper()
	cache, err := cachedir.Default()
	if err != nil {
		t.Fatal(err)
	}
	return linuxtier.Options{
		CacheDir: cache, StateDir: t.TempDir(), AgentPath: Agent(t), Images: imagetest.Store(t),
		Log: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
	}
}

// built is the agent's program, compiled once for each test process.
var built = sync.OnceValues(func() ([]byte, error) {
	// A machine without Go is given the program.
	if path := os.Getenv("RUNG_TEST_AGENT"); path != "" {
		return os.ReadFile(path)
	}
	dir, err := os.MkdirTemp("", "rung-agent-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "rung-guest")
	cmd := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-o", path, "github.com/rung/rung/cmd/rung-guest")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("building the agent: %w\n%s", err, out)
	}
	return os.ReadFile(path)
})

// Agent returns the path of rung-guest. It is built as 'make build' does it, so the two share snapshots.
func Agent(t testing.TB) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "rung-guest")
	program, err := built()
	if err == nil {
		err = os.WriteFile(path, program, 0o755)
	}
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// Ready waits for a tier that linuxtier.New made, and closes it when the test
// ends. A rung that the host lacks ends the test as tiertest.Missing does.
func Ready(t testing.TB, tier tiers.Tier) tiers.Tier {
	t.Helper()
	t.Cleanup(func() {
		if err := tier.Close(); err != nil {
			t.Errorf("closing the %s rung: %v", tier.Name(), err)
		}
	})
	if err := tier.(*linuxtier.Tier).Wait(t.Context()); linuxtier.IsLack(err) {
		tiertest.Missing(t, err)
	} else if err != nil {
		t.Fatal(err)
	}
	return tier
}
