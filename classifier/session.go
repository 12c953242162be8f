package classifier

import (
	"slices"

	"github.com/rung/rung/api"
)

// Covers checks that a key's scopes cover all that a session was given. private
// is whether a host of it was private then. The tenant's lists play no part.
func Covers(key *api.Key, s *api.Session, private bool) error {
	var scopes []string
	for _, name := range s.Secrets {
		if !MayUseSecret(key, name) {
			scopes = append(scopes, api.ScopeSecretPrefix+name)
		}
	}
	if len(s.Packages) > 0 {
		scopes = append(scopes, api.ScopePackages)
	}
	if s.Network != nil && len(s.Network.Allow) > 0 {
		scopes = append(scopes, api.ScopeNetwork)
	}
	if private {
		scopes = append(scopes, api.ScopePrivate)
	}
	for _, scope := range scopes {
		if !slices.Contains(key.Scopes, scope) {
			return api.Errorf(api.CodeForbidden, "the session was made with what needs the scope %s, which this key lacks; use a key that has it", scope)
		}
	}
	return nil
}

// Reassess scores a call in a session: what req brings, on top of the risk that
// the session was made with. Its errors are those of Assess.
func Reassess(tenant *api.Tenant, key *api.Key, made *api.Route, req *api.RunRequest) (api.Route, error) {
	return assess(tenant, key, api.Risk{Author: made.Author, Reach: made.Reach, Tenancy: made.Tenancy}, req)
}

// AsksPrivate reports whether a network that Assess accepted has a private host.
func AsksPrivate(tenant *api.Tenant, network *api.Network) bool {
	if network == nil {
		return false
	}
	host, _ := contain(tenant.Egress, network.Allow)
	return host != ""
}

// Reachable keeps the entries that the key and its tenant still grant to work
// that was scored with a reach, and gives the private hosts that they may lead to.
func Reachable(tenant *api.Tenant, key *api.Key, reach api.Reach, entries []string) (allow, allowPrivate []string) {
	if !slices.Contains(key.Scopes, api.ScopeNetwork) {
		return nil, nil
	}
	mayPrivate := slices.Contains(key.Scopes, api.ScopePrivate) && (reach == api.ReachPrivate || reach == api.ReachSecrets)
	if mayPrivate {
		allowPrivate = tenant.Egress.AllowPrivate
	}
	lists := parseLists(tenant.Egress)
	for _, entry := range entries {
		if private, err := lists.judge(entry); err == nil && (!private || mayPrivate) {
			allow = append(allow, entry)
		}
	}
	return allow, allowPrivate
}
