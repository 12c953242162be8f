// Package classifier scores a request's risk, says which rungs may hold it,
// and predicts what its program needs. Its functions are pure. They take
// requests that are already valid, with the key's defaults filled in.
package classifier

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/rung/rung/api"
)

// gvisorBelow is the score from which a run needs its own kernel.
const gvisorBelow = 60

type level struct {
	name   string
	points int
}

// The levels of each factor, by rising risk.
var (
	authors = []level{{string(api.AuthorTrusted), 0}, {string(api.AuthorReviewed), 10}, {string(api.AuthorModel), 30}}
	reaches = []level{
		{string(api.ReachNone), 0}, {string(api.ReachPublic), 10}, {string(api.ReachPrivate), 25}, {string(api.ReachSecrets), 40},
	}
	tenancies = []level{{string(api.TenancySingle), 0}, {string(api.TenancyMulti), 30}}
)

// factor is the highest level seen so far, and its source.
type factor struct {
	levels []level
	level
	source string
}

// raise never lowers the factor. A level that isn't known counts as the highest.
func (f *factor) raise(name, source string) {
	if name == "" {
		return
	}
	to := f.levels[len(f.levels)-1]
	if i := slices.IndexFunc(f.levels, func(l level) bool { return l.name == name }); i >= 0 {
		to = f.levels[i]
	}
	if f.name == "" || to.points > f.points {
		f.level, f.source = to, source
	}
}

func (f *factor) reason(title string) string {
	return title + " is " + f.name + " (+" + strconv.Itoa(f.points) + "): " + f.source
}

// Assess scores a request, and fills in the part of its route that policy
// decides. It gives CodeForbidden if the request asks for more than its key's
// scopes or its tenant's egress lists grant.
func Assess(tenant *api.Tenant, key *api.Key, req *api.RunRequest) (api.Route, error) {
	return assess(tenant, key, api.Risk{}, req)
}

// assess takes session as the least risk that there can be.
func assess(tenant *api.Tenant, key *api.Key, session api.Risk, req *api.RunRequest) (api.Route, error) {
	privateHost, err := permit(tenant, key, req)
	if err != nil {
		return api.Route{}, err
	}
	const byKey, bySession, byRequest = "set by the key", "the session was made with it", "raised by the request's risk"

	author := factor{levels: authors}
	author.raise(string(cmp.Or(key.Author, api.AuthorModel)), byKey)
	author.raise(string(session.Author), bySession)
	author.raise(string(req.Risk.Author), byRequest)

	tenancy := factor{levels: tenancies}
	tenancy.raise(string(cmp.Or(tenant.Tenancy, api.TenancyMulti)), "set by the tenant")
	tenancy.raise(string(session.Tenancy), bySession)
	tenancy.raise(string(req.Risk.Tenancy), byRequest)

	reach := factor{levels: reaches}
	reach.raise(string(cmp.Or(key.Reach, api.ReachNone)), byKey)
	reach.raise(string(session.Reach), bySession)
	reach.raise(string(req.Risk.Reach), byRequest)
	if wantsNetwork(req) {
		reach.raise(string(api.ReachPublic), "the run asks for the network")
	}
	if privateHost != "" {
		reach.raise(string(api.ReachPrivate), "the run asks for the private host "+privateHost)
	}
	if len(req.Files) > 0 && tenancy.name == string(api.TenancyMulti) {
		reach.raise(string(api.ReachPrivate), "the run brings files to shared hosts")
	}
	if wantsSecrets(req) {
		reach.raise(string(api.ReachSecrets), "the run asks for a secret")
	}

	route := api.Route{
		Score:  author.points + reach.points + tenancy.points,
		Author: api.Author(author.name), Reach: api.Reach(reach.name), Tenancy: api.Tenancy(tenancy.name),
		Reasons: append(make([]string, 0, 6), author.reason("author"), reach.reason("reach"), tenancy.reason("tenancy")),
		Allowed: make([]api.Tier, 0, 3),
	}
	for _, tier := range api.Ladder() {
		if why := barred(tier, tenant, &route); why != "" {
			route.Reasons = append(route.Reasons, why)
		} else {
			route.Allowed = append(route.Allowed, tier)
		}
	}
	return route, nil
}

// Pin checks a rung that a request insists on, against the route from Assess.
// override is true if only the key's scope of that name lets it through.
func Pin(tenant *api.Tenant, key *api.Key, route *api.Route, tier api.Tier) (override bool, err error) {
	why := barred(tier, tenant, route)
	switch {
	case why == "":
		return false, nil
	case tier != api.GVisor:
		return false, api.Errorf(api.CodeTierNotAllowed, "%s; pin one of %q, or leave out %s", why, route.Allowed, api.HeaderTier)
	case !slices.Contains(key.Scopes, api.ScopeOverride):
		return false, api.Errorf(api.CodeTierNotAllowed, "%s; leave out %s, or use a key with the scope override", why, api.HeaderTier)
	}
	return true, nil
}

// barred says why a rung may not hold a route's risk, or "" if it may.
func barred(tier api.Tier, tenant *api.Tenant, route *api.Route) string {
	switch {
	case tier == api.Wasm && !tenant.Wasm:
		return "wasm is not allowed: the tenant has it turned off"
	case tier == api.Wasm && route.Reach != api.ReachNone && route.Reach != api.ReachPublic:
		return "wasm is not allowed: reach is " + string(route.Reach) + ", and a tenant's Wasm runs share a process"
	case tier == api.GVisor && route.Score >= gvisorBelow:
		return "gvisor is not allowed: the score is " + strconv.Itoa(route.Score) + ", and must be below " + strconv.Itoa(gvisorBelow)
	}
	return ""
}
