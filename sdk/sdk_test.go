// Package sdk installs the Python and TypeScript clients as a user would, and runs their own tests against the real server.
package sdk

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/internal/cachedir"
	"github.com/rung/rung/internal/servertest"
)

func TestTheSDKs(t *testing.T) {
	server := servertest.Start(t, servertest.Options{})
	server.Ready(t, api.Wasm)
	server.Ready(t, api.GVisor)
	faults := newFaults(t, server.URL)

	for name, test := range map[string]func(*testing.T, []string){"python": python, "typescript": typescript} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// The host is only ever named. No program calls it.
			const host = "api.example.com"
			key := server.Tenant(t, api.TenantRequest{Name: name, Egress: &api.Egress{Allow: []string{host}}},
				api.KeyRequest{Author: api.AuthorTrusted, Scopes: []string{api.ScopeNetwork, "secret:*"}})
			must(server.Admin.PutSecret(t.Context(), name, "STORED", api.SecretRequest{Value: "a-stored-value", Hosts: []string{host}}))
			tight := server.Tenant(t, api.TenantRequest{Name: name + "-tight", Quotas: &api.Quotas{Sessions: 1}}, api.KeyRequest{})
			test(t, append(faults.env(), "RUNG_URL="+server.URL, "RUNG_API_KEY="+key, "ONE_SESSION_KEY="+tight))
		})
	}
}

func python(t *testing.T, env []string) {
	source := must(filepath.Abs("python"))
	installed := filepath.Join(servertest.CacheDir(t), "python-sdk-"+digest(filepath.Join(source, "src"), filepath.Join(source, "pyproject.toml")))
	if err := cachedir.Ensure(t.Context(), installed, func(dir string) error {
		run(t, t.TempDir(), nil, "python3", "-m", "pip", "install", "--disable-pip-version-check", "--no-compile", "--target", dir, source)
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(filepath.Join(installed, "rung", "py.typed")); err != nil {
		t.Errorf("the package is installed without its types: %v", err)
	}
	out := run(t, t.TempDir(), append(env, "PYTHONPATH="+installed),
		"python3", "-B", "-m", "unittest", "discover", "-v", "-s", filepath.Join(source, "tests"))
	if !strings.Contains(out, "... ok\n") || strings.Contains(out, "ResourceWarning") {
		t.Errorf("no test ran, or one leaked:\n%s", out)
	}
}

func typescript(t *testing.T, env []string) {
	project := t.TempDir()
	if err := os.CopyFS(project, os.DirFS("typescript/test")); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(project, "package.json"), []byte(`{"type": "module"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	run(t, project, nil, "npm", "install", "--offline", "--no-audit", "--no-fund", "--no-update-notifier", must(filepath.Abs("typescript")))
	tests := must(filepath.Glob(filepath.Join(project, "*.test.js")))
	if out := run(t, project, env, "node", append([]string{"--test", "--test-reporter=tap"}, tests...)...); len(tests) == 0 || strings.Contains(out, "# pass 0") {
		t.Errorf("no test ran:\n%s", out)
	}
}

// run lays env over the user's own environment.
func run(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	return servertest.Command(t, dir, slices.Concat(servertest.Environ(), env), program, args...)
}

// digest covers the names and the contents of all the files at these paths.
func digest(roots ...string) string {
	var parts []string
	for _, root := range roots {
		must(0, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				parts = append(parts, strings.TrimPrefix(path, root), string(must(os.ReadFile(path))))
			}
			return err
		}))
	}
	return cachedir.Key(parts...)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
