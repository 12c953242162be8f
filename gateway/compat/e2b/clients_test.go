package e2b_test

import (
	"bytes"
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/internal/cachedir"
	"github.com/rung/rung/internal/child"
	"github.com/rung/rung/internal/servertest"
	"github.com/rung/rung/tiers/tiertest"
)

func TestTheAdapter(t *testing.T) {
	server := servertest.Start(t, servertest.Options{})
	server.Ready(t, api.GVisor)
	denied := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a sandbox reached a host that it wasn't allowed") }))
	t.Cleanup(denied.Close)

	settings := func(t *testing.T, tenant string) []string {
		// The host is only ever named. No program calls it.
		key := server.Tenant(t, api.TenantRequest{Name: tenant, Egress: &api.Egress{Allow: []string{"allowed.invalid"}}},
			api.KeyRequest{Scopes: []string{api.ScopeNetwork}})
		url := server.URL + "/compat/e2b"
		return []string{"E2B_API_URL=" + url, "E2B_SANDBOX_URL=" + url, "E2B_API_KEY=" + key, "NO_PROXY=127.0.0.1", "no_proxy=127.0.0.1", "DENIED_URL=" + denied.URL}
	}
	t.Run("python", func(t *testing.T) {
		t.Parallel()
		servertest.Python(t, "clients/client.py", settings(t, "python")...)
	})
	t.Run("javascript", func(t *testing.T) {
		t.Parallel()
		installed := install(t)
		if out := run(t, "clients", append(settings(t, "javascript"), "NODE_PATH="+filepath.Join(installed, "node_modules")), "node", "--test-reporter=tap", "client.js"); !strings.Contains(out, "\nok 1 ") {
			t.Errorf("no test ran:\n%s", out)
		}
	})
	t.Run("guards", func(t *testing.T) {
		t.Parallel()
		guards(t, server)
	})
}

// install puts the pinned JavaScript SDK in the cache, once.
func install(t *testing.T) string {
	pins := []string{"package.json", "package-lock.json"}
	var contents []string
	for _, name := range pins {
		contents = append(contents, string(must(os.ReadFile(filepath.Join("clients", name)))))
	}
	version := run(t, "clients", nil, "npm", "--version")
	installed := filepath.Join(servertest.CacheDir(t), "e2b-"+cachedir.Key(append(contents, version)...))
	must(0, cachedir.Ensure(t.Context(), installed, func(dir string) error {
		for i, name := range pins {
			must(0, os.WriteFile(filepath.Join(dir, name), []byte(contents[i]), 0o600))
		}
		run(t, dir, nil, "npm", "ci", "--ignore-scripts", "--no-bin-links", "--no-audit", "--no-fund")
		return nil
	}))
	return installed
}

// run returns all that a command printed, and ends the test if it fails.
func run(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		tiertest.Missing(t, err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 4*tiertest.Patience)
	defer cancel()
	var out bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	own := slices.DeleteFunc(servertest.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "E2B_") })
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, slices.Concat(own, env), &out, &out
	if err := child.Run(cmd); err != nil {
		t.Fatalf("%v\n%.20000s", err, &out)
	}
	return out.String()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
