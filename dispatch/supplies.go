package dispatch

import (
	"context"
	"maps"
	"slices"

	"github.com/rung/rung/api"
	"github.com/rung/rung/classifier"
	"github.com/rung/rung/egress"
	"github.com/rung/rung/tenants"
	"github.com/rung/rung/tiers"
)

// maxSealedSecrets bounds the tokens of one request, each of which is opened for every connection.
const maxSealedSecrets = 100

// supplies are what a run or a session is given besides its sandbox. A session
// stores them as its record's Grant, so they hold no secret's value.
type supplies struct {
	Allow []string `json:"allow,omitempty"`
	// Private is true if one of those hosts was private when it was asked for.
	Private bool `json:"private,omitempty"`
	// Stored names the tenant's secrets, and Sealed holds tokens by name.
	Stored       []string          `json:"stored,omitempty"`
	Sealed       map[string]string `json:"sealed,omitempty"`
	Placeholders map[string]string `json:"placeholders,omitempty"`
	Packages     []string          `json:"packages,omitempty"`
}

// secrets names them all, in order.
func (s *supplies) secrets() []string {
	if s == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(s.Placeholders))
}

func (s *supplies) wired() bool { return len(s.Allow)+len(s.Placeholders) > 0 }

// suppliesOf takes a body that has been permitted. It gives nil if that asks for none.
func suppliesOf(caller *tenants.Caller, body *api.RunRequest) (*supplies, error) {
	allow := hostsOf(body.Network)
	if len(allow)+len(body.Secrets)+len(body.SealedSecrets)+len(body.Packages) == 0 {
		return nil, nil
	}
	s := &supplies{
		Allow: allow, Private: classifier.AsksPrivate(&caller.Tenant, body.Network),
		Stored: setOf(body.Secrets), Sealed: body.SealedSecrets, Packages: body.Packages,
	}
	for _, name := range s.Stored {
		if _, twice := s.Sealed[name]; twice {
			return nil, invalid("sealed_secrets", "%s is in secrets too, or in the key's default secrets; give it once", name)
		}
	}
	s.Placeholders = egress.NewPlaceholders(slices.AppendSeq(slices.Clone(s.Stored), maps.Keys(s.Sealed)))
	return s, s.checkEnv(body.Env)
}

// checkSealed validates the names, and leaves the tokens to the vault.
func checkSealed(sealed map[string]string) error {
	if len(sealed) > maxSealedSecrets {
		return invalid("sealed_secrets", "has %d entries; send at most %d", len(sealed), maxSealedSecrets)
	}
	for name := range sealed {
		if err := tenants.CheckSecretName(name); err != nil {
			return invalid("sealed_secrets", "%.80q can't name a secret: %v", name, err)
		}
	}
	return nil
}

func (s *supplies) checkEnv(env map[string]string) error {
	for name := range s.Placeholders {
		if _, shadows := env[name]; shadows {
			return invalid("env."+name, "is the name of a secret, whose placeholder goes in that variable; leave it out")
		}
	}
	return nil
}

// checkSecrets opens the secrets, only to see that it can.
func (d *Dispatcher) checkSecrets(caller *tenants.Caller, stored []string, sealed map[string]string) error {
	_, err := d.vault.Open(caller, stored, sealed)
	if err != nil && len(stored) > 0 && d.tenants != nil {
		// Another node may have stored one a moment ago. Reading the tenant catches up with the store.
		_, _ = d.tenants.Tenant(context.Background(), caller.Tenant.Name)
		_, err = d.vault.Open(caller, stored, sealed)
	}
	return err
}

// holder is the run or the session that a sandbox is outfitted for.
type holder struct {
	id, tenant string
	// reach is what it was scored with.
	reach api.Reach
	// keyID names the key on whose behalf its programs connect, at the moment.
	keyID func() string
}

// outfit gives a sandbox of this node its way out, if it has asked for one.
// The caller must close the gate, unless it is nil.
func (d *Dispatcher) outfit(ctx context.Context, sandbox tiers.Outfitter, h holder, s *supplies) (*egress.Gate, error) {
	if !s.wired() {
		return nil, nil
	}
	if d.egress == nil || d.tenants == nil {
		return nil, api.Errorf(api.CodeTierUnavailable, "node %s has no proxy, so it can't give a sandbox the network or secrets; leave them out", d.node)
	}
	gate := d.egress.Open(egress.Grant{
		ID: h.id, Tenant: h.tenant, Placeholders: s.Placeholders, Policy: func() (egress.Policy, error) { return d.policy(h, s) },
	})
	if err := sandbox.Wire(ctx, d.packages.configure(gate.Wiring(), s.Allow)); err != nil {
		gate.Close()
		return nil, err
	}
	return gate, nil
}

// policy is what is left of the supplies under the key, the tenant and the
// secrets as they are now. A secret that was removed or has expired is left out.
func (d *Dispatcher) policy(h holder, s *supplies) (p egress.Policy, _ error) {
	caller, err := d.tenants.Current(h.keyID())
	if err != nil {
		return p, err
	}
	p.Allow, p.AllowPrivate = classifier.Reachable(&caller.Tenant, &caller.Key, h.reach, s.Allow)
	p.Secrets = d.packages.logins(&caller.Key, p.Allow)
	for name := range s.Placeholders {
		var opened []egress.Secret
		if token, sealed := s.Sealed[name]; sealed {
			opened, _ = d.vault.Open(caller, nil, map[string]string{name: token})
		} else {
			opened, _ = d.vault.Open(caller, []string{name}, nil)
		}
		if classifier.MayUseSecret(&caller.Key, name) {
			p.Secrets = append(p.Secrets, opened...)
		}
	}
	return p, nil
}

func hostsOf(network *api.Network) []string {
	if network == nil {
		return nil
	}
	return network.Allow
}

// setOf sorts a copy, without repeats.
func setOf(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }
