package dispatch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/classifier"
	"github.com/rung/rung/egress"
	"github.com/rung/rung/image/layers"
	"github.com/rung/rung/internal/pkgspec"
	"github.com/rung/rung/store/redistest"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/tiers/tiertest"
)

func offer(t *testing.T, pip string) *Packages {
	return &Packages{
		Cache: layers.New(layers.Options{Dir: t.TempDir()}), Digest: func(string) (string, error) { return "sha256:1", nil },
		Pip: must(NewIndex(pkgspec.Pip, pip, nil)), NPM: must(NewIndex(pkgspec.NPM, "", nil)),
	}
}

func TestWhatAnInstallerMayReach(t *testing.T) {
	for address, want := range map[string]string{
		"https://u:p%40@a.test/py": "[a.test:443 cdn.test *.blob.test] [a.test:443 cdn.test] 1 map[PIP_INDEX_URL:https://a.test/py/]",
		"http://[::1]:81":          "[[::1]:81 cdn.test *.blob.test] [[::1]:81 cdn.test] 0 map[PIP_INDEX_URL:http://[::1]:81/ PIP_TRUSTED_HOST:[::1]:81]",
	} {
		x := must(NewIndex(pkgspec.Pip, address, []string{"cdn.test", "*.blob.test"}))
		if got := fmt.Sprint(x.policy.Allow, x.policy.AllowPrivate, len(x.policy.Secrets), x.env()); got != want {
			t.Errorf("%q gave %s", address, got)
		}
	}
	for _, bad := range []string{"a.test", "file:///hunter2", "https://", "https://u:hunter2@*.test", "https://a.test/?token=hunter2", "https://u:hunter2/x@a.test", "https://u:1/hunter2@a.test"} {
		if _, err := NewIndex(pkgspec.NPM, bad, nil); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gave %v", bad, err)
		}
	}
}

func TestThePublicIndexIsTheClientsOwnDefault(t *testing.T) {
	t.Setenv("PIP_INDEX_URL", "https://u:p@own.test/")
	t.Setenv("NPM_CONFIG_REGISTRY", "https://p@own.test/")
	for manager, hosts := range map[pkgspec.Manager]int{pkgspec.Pip: 3, pkgspec.NPM: 2} {
		x, err := must(NewIndex(manager, " ", []string{"cdn.test"})).resolve()
		if err != nil {
			tiertest.Missing(t, err)
		}
		p := x.policy
		if x.url.Scheme != "https" || x.url.Host == "own.test" || len(p.Secrets) > 0 || len(p.Allow) != hosts || fmt.Sprint(p.AllowPrivate) != "[cdn.test]" {
			t.Errorf("%s has %v, with %+v", manager, x.url, p)
		}
	}

	t.Setenv("PATH", t.TempDir())
	_, err := offer(t, "https://a.test/").indexes(pkgspec.List{{Manager: pkgspec.Pip}, {Manager: pkgspec.NPM}})
	if api.CodeOf(err) != api.CodeInstallFailed || !strings.Contains(err.Error(), "RUNG_NPM_REGISTRY") {
		t.Errorf("with no npm, got %v", err)
	}
}

func TestTheLoginIsLentOnlyWhereItGivesNothingMore(t *testing.T) {
	p, scoped := offer(t, "https://u:p@a.test/"), &api.Key{Scopes: []string{api.ScopePackages}}
	got := fmt.Sprint(len(p.logins(scoped, []string{"a.test"})), len(p.logins(scoped, []string{"b.test"})), len(p.logins(&api.Key{}, []string{"a.test"})))
	p.Names = pkgspec.Names{{Manager: pkgspec.Pip, Name: "rich"}}
	if got += fmt.Sprint(" ", len(p.logins(scoped, []string{"a.test"}))); got != "1 0 0 0" {
		t.Errorf("got %s", got)
	}
}

func TestTheLoginOfAnHTTPSIndexNeedsTLS(t *testing.T) {
	x := must(NewIndex(pkgspec.Pip, "https://u:p@127.0.0.1/", nil))
	proxy := must(egress.New(egress.Options{Dial: func(context.Context, string, string) (net.Conn, error) { return nil, errors.ErrUnsupported }}))
	gate := proxy.Open(egress.Grant{Policy: func() (egress.Policy, error) { return x.policy, nil }})
	defer gate.Close()
	near, far := net.Pipe()
	defer near.Close()
	go gate.Wiring().Serve(pipeEnd{far})
	must(io.WriteString(near, "GET http://127.0.0.1:443/ HTTP/1.1\r\n\r\n"))
	if reply := must(io.ReadAll(near)); !strings.Contains(string(reply), "secret_needs_tls") {
		t.Errorf("got %s", reply)
	}
}

func TestOnlyASandboxThatMayReachTheIndexIsToldOfIt(t *testing.T) {
	p := offer(t, "https://a.test/")
	p.CA = []byte("operator ")
	for host, want := range map[string]string{"a.test": "operator proxy map[PIP_INDEX_URL:https://a.test/ TOKEN:x]", "a.test:81": "proxy map[TOKEN:x]"} {
		w := p.configure(tiers.Wiring{CA: []byte("proxy"), Env: map[string]string{"TOKEN": "x"}}, []string{host})
		if got := fmt.Sprintf("%s %v", w.CA, w.Env); got != want {
			t.Errorf("%s gave %s", host, got)
		}
	}
}

func TestAnInstallIsNeverOnAWeakerRungThanItsRiskAllows(t *testing.T) {
	s := newSite(t).start(nil)
	route := &api.Route{Author: api.AuthorModel, Reach: api.ReachNone, Tenancy: api.TenancySingle}
	equal(s.rig, fmt.Sprint(classifier.InstallRungs(route)), "[gvisor microvm]")
	route.Tenancy = api.TenancyMulti
	on := func(override bool, standIn api.StandIn) api.Tier {
		return must(s.installer(orderOf("", s.Caller, "", nil, route, override), api.GVisor, standIn)).Name()
	}
	equal(s.rig, fmt.Sprintln(on(false, ""), on(true, ""), on(false, api.StandInGVisor)), "microvm gvisor gvisor\n")
	lesser := s.neighbour("lesser", api.GVisor).start(nil)
	s.fails(only(lesser.installer(orderOf("", s.Caller, "", nil, route, false), api.GVisor, "")), api.CodeTierUnavailable, "only a microVM may")
}

// Every command of the fake rung fails.
func TestPackagesAreCheckedAndInstalledWhereTheSandboxIs(t *testing.T) {
	t.Parallel()
	redis, home := redistest.Start(t), newSite(t)
	home.Caller = home.key(api.KeyRequest{Scopes: []string{api.ScopePackages}})
	front := home.neighbour("front")
	for _, s := range []*site{home, front} {
		s.options.Packages = offer(t, "")
		equal(s.rig, s.options.Packages.Names.UnmarshalText([]byte("rich")), nil)
		s.start(redis)
		for _, c := range []struct {
			entry string
			code  api.Code
			text  string
		}{
			{"Rich==1", api.CodeInstallFailed, "pip failed with exit code 7:\n東"},
			{"npm:rich", api.CodeForbidden, "npm:rich isn't in RUNG_PACKAGES_ALLOW"},
			{"rich@1", api.CodeInvalidRequest, "put npm: before"},
		} {
			s.Body = &api.RunRequest{Code: "1", Packages: []string{c.entry}, Limits: api.Limits{QueueTimeoutMS: 600_000}}
			s.refuses(c.code, c.text)
			s.fails(only(s.CreateSession(t.Context(), s.on(), &api.SessionRequest{Packages: s.Body.Packages, Limits: s.Body.Limits})), c.code, c.text)
		}
	}
	equal(home.rig, home.gvisor.runs.Load(), 0)
}
