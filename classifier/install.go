package classifier

import (
	"slices"

	"github.com/rung/rung/api"
)

// InstallRungs are those that may install a route's packages. An installer reaches an index, so its reach is at least public.
func InstallRungs(route *api.Route) []api.Tier {
	key, tenant := &api.Key{Author: route.Author, Reach: route.Reach}, &api.Tenant{Tenancy: route.Tenancy}
	// A request that asks for nothing is never refused.
	raised, _ := Assess(tenant, key, &api.RunRequest{Risk: api.Risk{Reach: api.ReachPublic}})
	return slices.DeleteFunc(raised.Allowed, func(tier api.Tier) bool { return tier == api.Wasm })
}
