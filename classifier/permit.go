package classifier

import (
	"slices"

	"github.com/rung/rung/api"
	"github.com/rung/rung/internal/hostpattern"
)

// permit checks all that a request asks for, and returns a private host among it, if there is one.
func permit(tenant *api.Tenant, key *api.Key, req *api.RunRequest) (privateHost string, err error) {
	for _, name := range req.Secrets {
		if err := needSecret(key, name, "secrets"); err != nil {
			return "", err
		}
	}
	for name := range req.SealedSecrets {
		if err := needSecret(key, name, "sealed_secrets"); err != nil {
			return "", err
		}
	}
	if len(req.Packages) > 0 {
		if err := needScope(key, api.ScopePackages, "packages"); err != nil {
			return "", err
		}
	}
	if !wantsNetwork(req) {
		return "", nil
	}
	if err := needScope(key, api.ScopeNetwork, "network"); err != nil {
		return "", err
	}
	if privateHost, err = contain(tenant.Egress, req.Network.Allow); err != nil || privateHost == "" {
		return "", err
	}
	return privateHost, needScope(key, api.ScopePrivate, "network.allow: the private host "+privateHost)
}

// contain checks that each entry falls within a tenant's lists.
func contain(egress api.Egress, entries []string) (privateHost string, err error) {
	lists := parseLists(egress)
	for _, entry := range entries {
		private, err := lists.judge(entry)
		if err != nil {
			return "", err
		}
		if private {
			privateHost = entry
		}
	}
	return privateHost, nil
}

// lists are a tenant's. Empty ones allow nothing.
type lists struct{ public, private []hostpattern.Pattern }

func parseLists(egress api.Egress) lists {
	return lists{patterns(egress.Allow), patterns(egress.AllowPrivate)}
}

// judge checks that an entry falls within the lists. It is private if any host
// that it matches is, so that a wildcard can't hide a private host.
func (l lists) judge(entry string) (private bool, _ error) {
	asked, err := hostpattern.Parse(entry)
	covers := func(p hostpattern.Pattern) bool { return err == nil && p.Contains(asked) }
	switch {
	case slices.ContainsFunc(l.private, covers):
		return true, nil
	case asked.Private():
		return false, outside(entry, "allow_private")
	case !slices.ContainsFunc(l.public, covers):
		return false, outside(entry, "allow")
	}
	return slices.ContainsFunc(l.private, asked.Overlaps), nil
}

// patterns parses a list. An entry that isn't valid grants nothing.
func patterns(entries []string) []hostpattern.Pattern {
	var all []hostpattern.Pattern
	for _, entry := range entries {
		if p, err := hostpattern.Parse(entry); err == nil {
			all = append(all, p)
		}
	}
	return all
}

func outside(entry, list string) error {
	return api.Errorf(api.CodeForbidden, "network.allow: %q isn't within the tenant's egress.%s; leave it out, or have the operator add it", entry, list)
}

func needScope(key *api.Key, scope, what string) error {
	if slices.Contains(key.Scopes, scope) {
		return nil
	}
	return api.Errorf(api.CodeForbidden, "%s needs the scope %s, which this key lacks; leave it out, or use a key that has the scope", what, scope)
}

// MayUseSecret reports whether a key's scopes cover a secret, stored or sealed.
func MayUseSecret(key *api.Key, name string) bool {
	return slices.Contains(key.Scopes, api.ScopeSecretPrefix+"*") || slices.Contains(key.Scopes, api.ScopeSecretPrefix+name)
}

func needSecret(key *api.Key, name, field string) error {
	if MayUseSecret(key, name) {
		return nil
	}
	return needScope(key, api.ScopeSecretPrefix+name, field)
}

func wantsSecrets(req *api.RunRequest) bool { return len(req.Secrets)+len(req.SealedSecrets) > 0 }

func wantsNetwork(req *api.RunRequest) bool { return req.Network != nil && len(req.Network.Allow) > 0 }
