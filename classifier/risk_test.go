package classifier

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rung/rung/api"
)

func TestTheRiskTable(t *testing.T) {
	const all, linux, skip, top = "[wasm gvisor microvm]", "[gvisor microvm]", "[wasm microvm]", "[microvm]"
	for _, c := range []struct {
		factors string
		score   int
		allowed string
	}{
		{"trusted none single", 0, all}, {"trusted none multi", 30, all},
		{"trusted public single", 10, all}, {"trusted public multi", 40, all},
		{"trusted private single", 25, linux}, {"trusted private multi", 55, linux},
		{"trusted secrets single", 40, linux}, {"trusted secrets multi", 70, top},
		{"reviewed none single", 10, all}, {"reviewed none multi", 40, all},
		{"reviewed public single", 20, all}, {"reviewed public multi", 50, all},
		{"reviewed private single", 35, linux}, {"reviewed private multi", 65, top},
		{"reviewed secrets single", 50, linux}, {"reviewed secrets multi", 80, top},
		{"model none single", 30, all}, {"model none multi", 60, skip},
		{"model public single", 40, all}, {"model public multi", 70, skip},
		{"model private single", 55, linux}, {"model private multi", 85, top},
		{"model secrets single", 70, top}, {"model secrets multi", 100, top},
		{"  ", 60, skip},
		{"unknown unknown unknown", 100, top},
	} {
		f := strings.Split(c.factors, " ")
		route, err := Assess(&api.Tenant{Tenancy: api.Tenancy(f[2]), Wasm: true}, &api.Key{Author: api.Author(f[0]), Reach: api.Reach(f[1])}, &api.RunRequest{})
		if err != nil || route.Score != c.score || fmt.Sprint(route.Allowed) != c.allowed {
			t.Errorf("%+v: got %+v, %v", c, route, err)
		}
	}
}

func TestReasonsNameEachFactorAndEachBarredRung(t *testing.T) {
	req := &api.RunRequest{Risk: api.Risk{Tenancy: api.TenancyMulti}, Files: make([]api.InputFile, 1)}
	route, _ := Assess(&api.Tenant{Tenancy: api.TenancySingle, Wasm: true}, &api.Key{}, req)
	const want = `author is model (+30): set by the key
reach is private (+25): the run brings files to shared hosts
tenancy is multi (+30): raised by the request's risk
wasm is not allowed: reach is private, and a tenant's Wasm runs share a process
gvisor is not allowed: the score is 85, and must be below 60`
	if got := strings.Join(route.Reasons, "\n"); got != want {
		t.Error(got)
	}
}

func TestWhatARequestAsksForNeedsScopesAndRaisesReach(t *testing.T) {
	tenant := &api.Tenant{Tenancy: api.TenancySingle, Egress: api.Egress{
		Allow:        []string{"*.example.com", "example.org:8443", "10.0.0.1"},
		AllowPrivate: []string{"wiki.example.com", "db.internal:5432"},
	}}
	hosts := func(allow ...string) api.RunRequest { return api.RunRequest{Network: &api.Network{Allow: allow}} }
	for _, c := range []struct {
		scopes  string
		req     api.RunRequest
		reach   api.Reach
		refusal string
	}{
		{"", api.RunRequest{Files: make([]api.InputFile, 1)}, api.ReachNone, ""},
		{"", hosts(), api.ReachNone, ""},
		{"private", hosts("a.example.com"), "", "scope network"},
		{"network", hosts("a.example.com", "example.org:8443"), api.ReachPublic, ""},
		{"network", hosts("a.example.com", "example.com"), "", `"example.com" isn't within`},
		{"network", hosts("example.org"), "", "egress.allow;"},
		{"network", hosts("not a host"), "", "egress.allow;"},
		{"network", hosts("wiki.example.com", "a.example.com"), "", "scope private"},
		{"network", hosts("*.example.com"), "", "scope private"},
		{"network private", hosts("10.0.0.1"), "", "egress.allow_private;"},
		{"network private", hosts("db.internal"), "", "egress.allow_private;"},
		{"network private", hosts("db.internal:5432"), api.ReachPrivate, ""},
		{"secret:A", api.RunRequest{Secrets: []string{"A"}}, api.ReachSecrets, ""},
		{"secret:A", api.RunRequest{Secrets: []string{"A", "AB"}}, "", "scope secret:AB"},
		{"secret:*", api.RunRequest{Secrets: []string{"A", "B"}}, api.ReachSecrets, ""},
		{"network", api.RunRequest{Packages: []string{"rich"}}, "", "scope packages"},
		{"packages", api.RunRequest{Packages: []string{"rich"}}, api.ReachNone, ""},
	} {
		route, err := Assess(tenant, &api.Key{Scopes: strings.Fields(c.scopes)}, &c.req)
		if route.Reach != c.reach || err != nil && (api.CodeOf(err) != api.CodeForbidden || !strings.Contains(err.Error(), c.refusal)) {
			t.Errorf("%q, %+v: got %q, %v", c.scopes, c.req.Network, route.Reach, err)
		}
	}
}
