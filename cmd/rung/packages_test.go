package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/client"
	"github.com/rung/rung/image/layers/indextest"
)

const indexPassword = "login-7c1e5a90d3b6f4821e07"

// shop is a server whose index wants a login. Its tenants are its own, so the shared cache has no layer for them.
type shop struct {
	*linuxServer
	t     *testing.T
	index *indextest.Index
	host  string
}

func newShop(t *testing.T, s shell, tier api.Tier) shop {
	index := indextest.Start(indexPassword)
	t.Cleanup(index.Close)
	index.Wheel("tiny", "1.0", indextest.Files{"tiny.py": "version = 1"})
	host := index.Listener.Addr().String()
	url := "http://rung:" + indexPassword + "@" + host
	s = s.with("RUNG_PIP_INDEX_URL="+url+"/simple", "RUNG_NPM_REGISTRY="+url+"/npm", "RUNG_EGRESS_PROXY=none", "RUNG_LOG_LEVEL=debug",
		"RUNG_PACKAGES_TIMEOUT=1h", "RUNG_PACKAGES_LAYER_MB=64")
	return shop{s.serveLinux().ready(tier), t, index, host}
}

func (s shop) run(c *client.Client, r api.RunRequest, stdout, how string) {
	s.t.Helper()
	r.Limits = longest()
	reply, err := c.Run(s.t.Context(), r)
	if err != nil || reply.Stdout != stdout || reply.Status != api.StatusOK || !strings.Contains(strings.Join(reply.Route.Reasons, "\n"), how) {
		s.t.Fatalf("%s\nshould print %q and say %q, and gave %+v, %v", r.Code, stdout, how, reply, err)
	}
}

func TestAPackageIsInstalledOnceOnLinux(t *testing.T) {
	t.Parallel()
	onLinux(t, func(t *testing.T, sh shell, tier api.Tier) {
		if tier == api.MicroVM && os.Getenv("RUNG_TEST_TIER") == "" {
			t.Skip("pip on an emulated VM takes a minute of CPU; RUNG_TEST_TIER=microvm runs it, as `make test-firecracker` does")
		}
		s := newShop(t, sh, tier)
		const code = "import os, tiny\nprint(tiny.version, os.access(tiny.__file__, os.W_OK), 'HTTP_PROXY' in os.environ)"
		s.run(s.user, api.RunRequest{Code: code, Packages: []string{"tiny"}}, "1 False False\n", "installed first")
		s.run(s.user, api.RunRequest{Code: code, Packages: []string{"pip:Tiny", "tiny"}}, "1 False False\n", "tenant's cache")
		if n := s.index.Fetches(".whl"); n != 1 {
			t.Errorf("the wheel was fetched %d times", n)
		}
		if tier == api.GVisor {
			s.installsBothKinds()
			s.failsWithTheReason()
			s.keepsTenantsApart(sh)
			s.servesSessions(sh)
			lacks(t, "the log", s.log.bytes(), indexPassword)
		}
	})
}

func (s shop) installsBothKinds() {
	s.index.Wheel("tool", "1.0", indextest.Files{
		"tool.py":  "def main():\n    import numpy, tabulate\n    print(numpy.__file__.split('/')[1], tabulate.mine)",
		"tool.pth": "more\n", "more/hidden.py": "print('by .pth')", "entry_points.txt": "[console_scripts]\ntool = tool:main\n",
	}, "numpy")
	s.index.Wheel("tabulate", "0.0.1", indextest.Files{"tabulate.py": "mine = True"})
	s.index.Tarball("leaf", "1.0.0", indextest.Files{"index.js": "module.exports = 'leaf'"}, nil)
	s.index.Tarball("@acme/cli", "1.0.0", indextest.Files{"cli.js": "#!/usr/bin/env node\nconsole.log(require('leaf'))"}, map[string]any{
		"bin": map[string]string{"acme": "cli.js"}, "dependencies": map[string]string{"leaf": "^1"},
		"scripts": map[string]string{"postinstall": "(env; ls /workspace) >saw; ln -s /etc out"},
	})
	s.run(s.user, api.RunRequest{
		Language: api.Bash, Packages: []string{"tool", "tabulate==0.0.1", "npm:@acme/cli@1"},
		Env: map[string]string{"MINE": "private"}, Files: []api.InputFile{{Path: "private.txt"}},
		Code: `tool; acme; node -e "import('leaf').then((m) => console.log(m.default))"
python3 -v -c 'import hidden' 2>/tmp/trace; grep -c 'hidden.*pyc matches' /tmp/trace
cd /run/rung/packages/node_modules/@acme/cli; echo *; grep -c NPM_CONFIG_REGISTRY saw; ! grep -e private -e ` + indexPassword + " saw",
	}, "usr True\nleaf\nleaf\nby .pth\n1\ncli.js package.json saw\n1\n", "installed first")
	if s.index.Fetches("numpy") > 0 {
		s.t.Error("numpy was looked up, though the image has it")
	}
}

func (s shop) failsWithTheReason() {
	other := indextest.Start("")
	defer other.Close()
	s.index.Tarball("caller", "1.0.0", nil, map[string]any{"scripts": map[string]string{"install": "curl -fsS " + other.URL}})
	for language, want := range map[string]string{
		api.Python:     "No matching distribution found for caller",
		api.TypeScript: fmt.Sprintf("the proxy denied %s (not_allowed)", other.Listener.Addr()),
	} {
		_, err := s.user.Run(s.t.Context(), api.RunRequest{Language: language, Code: "1", Packages: []string{"caller"}, Limits: longest()})
		if api.CodeOf(err) != api.CodeInstallFailed || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), indexPassword) {
			s.t.Errorf("want %q: got %v", want, err)
		}
	}
	if other.Fetches("") > 0 {
		s.t.Error("an install reached another server")
	}
}

func (s shop) keepsTenantsApart(sh shell) {
	ctx := s.t.Context()
	s.index.Wheel("tiny", "2.0", indextest.Files{"tiny.py": "version = 2"})
	must(s.admin.CreateTenant(ctx, api.TenantRequest{Name: "acme", Tenancy: api.TenancySingle}))
	acme := must(client.New(sh.url(), must(s.admin.CreateKey(ctx, "acme", api.KeyRequest{Scopes: []string{api.ScopePackages}})).Key))
	defer acme.Close()
	// A session's making runs nothing else, so all of the tenant's CPU is the install's.
	made := must(acme.CreateSession(ctx, api.SessionRequest{Packages: []string{"tiny"}, Limits: longest()}))
	if rows := must(s.admin.Usage(ctx, api.UsageQuery{Tenant: "acme"})).Rows; len(rows) != 1 || rows[0].CPUSeconds == 0 {
		s.t.Errorf("the tenant's usage is %+v", rows)
	}
	theirs := chat{s.t, acme, made.ID}
	theirs.prints("import tiny; print(tiny.version)", "2\n")
	theirs.end()
}

func (s shop) servesSessions(sh shell) {
	ctx := s.t.Context()
	must(s.admin.PatchTenant(ctx, "default", api.TenantRequest{Egress: &api.Egress{AllowPrivate: []string{s.host}}}))
	s.index.Wheel("later", "1.0", indextest.Files{"later.py": "name = 'later'"})
	made := must(s.user.CreateSession(ctx, api.SessionRequest{Packages: []string{"tiny"}, Network: &api.Network{Allow: []string{s.host}}, Limits: longest()}))
	parent := chat{s.t, s.user, made.ID}
	for _, cell := range [][3]string{
		{api.JavaScript, "console.log(1)", "1\n"},
		{api.Python, "import tiny; print(tiny.version)", "1\n"},
		{api.Bash, "pip install -q later && npm install --silent leaf && env | grep -c " + indexPassword + " || true", "0\n"},
		{api.Python, "import later; print(later.name)", "later\n"},
		{api.JavaScript, "console.log(require('leaf'))", "leaf\n"},
	} {
		s.run(s.user, api.RunRequest{Session: made.ID, Language: cell[0], Code: cell[1], Packages: []string{"pip:tiny"}}, cell[2], "tenant's cache")
	}
	const reads = "print(open('/run/rung/packages/python/tiny.py').read())"
	must(s.user.Pause(ctx, made.ID))
	fork := chat{s.t, s.user, must(s.user.Fork(ctx, made.ID, 1))[0].ID}
	fork.prints(reads, "version = 1\n")
	fork.end()

	for _, state := range must(filepath.Glob(filepath.Join(sh.data, "sessions", made.ID, "state*"))) {
		parent.ok(nil, os.RemoveAll(state))
	}
	if got := parent.run("import tiny; print(tiny.version)", "variables").Stdout; got != "1\n" {
		s.t.Errorf("after a loss of state it printed %q", got)
	}
	parent.end()
}
