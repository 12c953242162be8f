package classifier

import (
	"flag"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/rung/rung/api"
)

// TestMain fixes rapid's seed. -rapid.seed still chooses another.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "1000", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}

var (
	authorOrder  = []api.Author{api.AuthorTrusted, api.AuthorReviewed, api.AuthorModel}
	reachOrder   = []api.Reach{api.ReachNone, api.ReachPublic, api.ReachPrivate, api.ReachSecrets}
	tenancyOrder = []api.Tenancy{api.TenancySingle, api.TenancyMulti}
)

type situation struct {
	tenant api.Tenant
	key    api.Key
	req    api.RunRequest
}

func pick[T any](t *rapid.T, from ...T) T { return rapid.SampledFrom(from).Draw(t, "pick") }

func raised[T comparable](t *rapid.T, order []T, from T) T {
	return pick(t, order[max(slices.Index(order, from), 0):]...)
}

// raise makes one thing riskier, or leaves it as it is.
func (s *situation) raise(t *rapid.T) {
	pick(t,
		func() { s.key.Author = raised(t, authorOrder, s.key.Author) },
		func() { s.key.Reach = raised(t, reachOrder, s.key.Reach) },
		func() { s.tenant.Tenancy = api.TenancyMulti },
		func() { s.tenant.Wasm = false },
		func() { s.req.Risk.Author = raised(t, authorOrder, s.req.Risk.Author) },
		func() { s.req.Risk.Reach = raised(t, reachOrder, s.req.Risk.Reach) },
		func() { s.req.Risk.Tenancy = raised(t, tenancyOrder, s.req.Risk.Tenancy) },
		func() { s.req.Files = append(s.req.Files, api.InputFile{}) },
		func() { s.req.Secrets = append(s.req.Secrets, "A") },
		func() { s.req.Network.Allow = append(s.req.Network.Allow, pick(t, "example.com", "db.internal")) },
	)()
}

func (s *situation) assess(t *rapid.T) api.Route {
	route, err := Assess(&s.tenant, &s.key, &s.req)
	if err != nil {
		t.Fatal(err)
	}
	return route
}

func anySituation(t *rapid.T) *situation {
	s := &situation{
		tenant: api.Tenant{Tenancy: api.TenancySingle, Wasm: true, Egress: api.Egress{Allow: []string{"example.com"}, AllowPrivate: []string{"db.internal"}}},
		key:    api.Key{Author: api.AuthorTrusted, Reach: api.ReachNone, Scopes: []string{"network", "private", "secret:*"}},
		req:    api.RunRequest{Network: &api.Network{}},
	}
	for range rapid.IntRange(0, 10).Draw(t, "raises") {
		s.raise(t)
	}
	return s
}

func notLooser(t *rapid.T, got, than api.Route) {
	opened := slices.ContainsFunc(got.Allowed, func(tier api.Tier) bool { return !slices.Contains(than.Allowed, tier) })
	if opened || got.Score < than.Score ||
		slices.Index(authorOrder, got.Author) < slices.Index(authorOrder, than.Author) ||
		slices.Index(reachOrder, got.Reach) < slices.Index(reachOrder, than.Reach) ||
		slices.Index(tenancyOrder, got.Tenancy) < slices.Index(tenancyOrder, than.Tenancy) {
		t.Fatalf("%+v is looser than %+v", got, than)
	}
}

func TestRaisingAFactorNeverAllowsMore(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := anySituation(t)
		before := s.assess(t)
		s.raise(t)
		notLooser(t, s.assess(t), before)
	})
}

func TestNoRequestGetsBelowItsKey(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := anySituation(t)
		s.req.Code = rapid.String().Draw(t, "code")
		got := s.assess(t)
		s.req = api.RunRequest{}
		notLooser(t, got, s.assess(t))
		if !slices.Contains(got.Allowed, api.MicroVM) {
			t.Fatalf("%+v lacks microvm", got)
		}
	})
}

func TestTheOverrideOpensGVisorAndNothingElse(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, scoped, pin := anySituation(t), pick(t, false, true), pick(t, api.Ladder()...)
		if scoped {
			s.key.Scopes = append(s.key.Scopes, api.ScopeOverride)
		}
		route := s.assess(t)
		allowed := slices.Contains(route.Allowed, pin)
		override, err := Pin(&s.tenant, &s.key, &route, pin)
		if override != (!allowed && scoped && pin == api.GVisor) || (api.CodeOf(err) == api.CodeTierNotAllowed) == (allowed || override) {
			t.Fatalf("pinning %s on %+v gave %v, %v", pin, route, override, err)
		}
	})
}
