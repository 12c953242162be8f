package servertest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rung/rung/internal/cachedir"
)

// Node runs a script of node:test cases, with the packages that package-lock.json beside it pins. Those are
// installed in the cache at first use, without their scripts, in the folder that NODE_PATH names.
// The script has no variable but PATH and those given, so it finds no proxy, no tracing and no one's key.
func Node(t *testing.T, script string, env ...string) {
	t.Helper()
	script, err := filepath.Abs(script)
	if err != nil {
		t.Fatal(err)
	}
	env = append([]string{"PATH=" + os.Getenv("PATH"), "NODE_PATH=" + nodeModules(t, filepath.Dir(script))}, env...)
	// The folder is empty, since some libraries read its .env.
	if out := Command(t, t.TempDir(), env, "node", "--test-reporter=tap", script); !strings.Contains(out, "\nok 1 ") {
		t.Errorf("no test ran:\n%s", out)
	}
}

func nodeModules(t *testing.T, project string) string {
	t.Helper()
	names := []string{"package.json", "package-lock.json"}
	var pins []string
	for _, name := range names {
		pins = append(pins, read(t, filepath.Join(project, name)))
	}
	installed := filepath.Join(CacheDir(t), "npm-"+cachedir.Key(pins...))
	if err := cachedir.Ensure(t.Context(), installed, func(dir string) error {
		for i, name := range names {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(pins[i]), 0o600); err != nil {
				return err
			}
		}
		Command(t, dir, Environ(), "npm", "ci", "--ignore-scripts", "--no-bin-links", "--no-audit", "--no-fund", "--no-update-notifier")
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	return filepath.Join(installed, "node_modules")
}
