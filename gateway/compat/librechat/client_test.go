package librechat_test

import (
	"context"
	"crypto/x509"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rung/rung/internal/cachedir"
	"github.com/rung/rung/internal/child"
	"github.com/rung/rung/internal/servertest"
	"github.com/rung/rung/tiers/tiertest"
)

// realClient gives the client no variable but its own, so it finds no proxy, no tracing and no .env.
func realClient(t *testing.T, s *servertest.Server) {
	pins := map[string]string{}
	for _, name := range []string{"package.json", "package-lock.json"} {
		pins[name] = string(must(os.ReadFile(filepath.Join("client", name))))
	}
	installed := filepath.Join(servertest.CacheDir(t), "librechat-"+cachedir.Key(pins["package.json"], pins["package-lock.json"]))
	must(0, cachedir.Ensure(t.Context(), installed, func(dir string) error {
		for name, content := range pins {
			must(0, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
		}
		command(t, dir, os.Environ(), "npm", "ci", "--ignore-scripts", "--no-bin-links", "--no-audit", "--no-fund")
		return nil
	}))
	app := newApp(t, s, "real", newEd25519())
	out := command(t, t.TempDir(), []string{
		"PATH=" + os.Getenv("PATH"), "CLIENT_MODULES=" + filepath.Join(installed, "node_modules"), "LIBRECHAT_CODE_BASEURL=" + app.base,
		"CODEAPI_JWT_PRIVATE_KEY=" + pemOf("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(app.signer))),
	}, "node", "--test-reporter=tap", must(filepath.Abs("client/client.js")))
	if !strings.Contains(out, "\nok 4 ") {
		t.Errorf("not every test ran:\n%s", out)
	}
}

// command returns all that a program printed, and ends the test if it fails.
func command(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		tiertest.Missing(t, err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 4*tiertest.Patience)
	defer cancel()
	var out strings.Builder
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, env, &out, &out
	if err := child.Run(cmd); err != nil {
		t.Fatalf("%v\n%.20000s", err, &out)
	}
	return out.String()
}
