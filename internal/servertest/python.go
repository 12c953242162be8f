package servertest

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rung/rung/internal/cachedir"
	"github.com/rung/rung/internal/child"
	"github.com/rung/rung/tiers/tiertest"
)

// Python runs a script of unittest cases, with the packages that requirements.txt
// beside it pins. Those are installed in the cache at first use, from wheels alone.
func Python(t *testing.T, script string, env ...string) {
	t.Helper()
	if _, err := exec.LookPath("python3"); err != nil {
		tiertest.Missing(t, err)
	}
	python := func(env []string, args ...string) string {
		ctx, cancel := context.WithTimeout(t.Context(), 4*tiertest.Patience)
		defer cancel()
		var out bytes.Buffer
		cmd := exec.CommandContext(ctx, "python3", args...)
		cmd.Env, cmd.Stdout, cmd.Stderr = slices.Concat(Environ(), env), &out, &out
		if err := child.Run(cmd); err != nil {
			t.Fatalf("%v\n%.20000s", err, &out)
		}
		return out.String()
	}
	requirements := filepath.Join(filepath.Dir(script), "requirements.txt")
	pins, err := os.ReadFile(requirements)
	if err != nil {
		t.Fatal(err)
	}
	installed := filepath.Join(CacheDir(t), "pip-"+cachedir.Key(string(pins), python(nil, "--version")))
	if err := cachedir.Ensure(t.Context(), installed, func(dir string) error {
		python(nil, "-m", "pip", "install", "--disable-pip-version-check", "--no-compile", "--no-deps", "--only-binary", ":all:", "--target", dir, "-r", requirements)
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	// -S keeps the machine's own packages out.
	env = append([]string{"PYTHONPATH=" + installed, "NO_PROXY=127.0.0.1", "no_proxy=127.0.0.1"}, env...)
	if out := python(env, "-B", "-S", script, "-v"); !strings.Contains(out, "ok\n") {
		t.Errorf("no test ran:\n%s", out)
	}
}
