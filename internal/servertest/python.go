package servertest

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rung/rung/internal/cachedir"
)

// Python runs a script of unittest cases, with the packages that requirements.txt
// beside it pins. Those are installed in the cache at first use, from wheels alone.
func Python(t *testing.T, script string, env ...string) {
	t.Helper()
	python := func(env []string, args ...string) string {
		return Command(t, "", slices.Concat(Environ(), env), "python3", args...)
	}
	requirements := filepath.Join(filepath.Dir(script), "requirements.txt")
	installed := filepath.Join(CacheDir(t), "pip-"+cachedir.Key(read(t, requirements), python(nil, "--version")))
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
