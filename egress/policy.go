package egress

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/rung/rung/api"
	"github.com/rung/rung/internal/hostpattern"
)

// Policy is what a sandbox may do now. Entries are host, *.host or host:port.
type Policy struct {
	// Allow is all that it may reach. Of that, AllowPrivate may be off the public internet.
	Allow, AllowPrivate []string
	// Secrets allow no host by themselves.
	Secrets []Secret
}

// target is a host and port, in their one spelling.
type target struct {
	host    string
	port    uint16
	pattern hostpattern.Pattern
}

// parseTarget reads host:port, or a host alone if there is a usual port. It
// refuses zones, and the octal, hex and short forms that some resolvers take for addresses.
func parseTarget(authority string, usualPort uint16) (t target, ok bool) {
	if _, _, err := net.SplitHostPort(authority); err != nil {
		authority += ":" + strconv.Itoa(int(usualPort))
	}
	pattern, err := hostpattern.Parse(authority)
	t.pattern = pattern
	t.host, t.port, ok = pattern.Single()
	return t, ok && err == nil
}

func (t target) String() string { return net.JoinHostPort(t.host, strconv.Itoa(int(t.port))) }

// literal is the host, if that is an address and not a name.
func (t target) literal() (netip.Addr, bool) {
	address, err := netip.ParseAddr(t.host)
	return address, err == nil
}

// isNamed reports whether a TLS server name is the target's.
func (t target) isNamed(name string) bool {
	other, ok := parseTarget(net.JoinHostPort(name, strconv.Itoa(int(t.port))), 0)
	return ok && other == t && !strings.ContainsAny(name, "[]")
}

// patterns is a parsed list. An entry that isn't valid matches nothing.
type patterns []hostpattern.Pattern

func parsePatterns(entries []string) (all patterns) {
	for _, entry := range entries {
		if p, err := hostpattern.Parse(entry); err == nil {
			all = append(all, p)
		}
	}
	return all
}

func (all patterns) match(t target) bool {
	return slices.ContainsFunc(all, func(p hostpattern.Pattern) bool { return p.Contains(t.pattern) })
}

// policy is a Policy, parsed. Its zero value allows nothing.
type policy struct {
	allow, allowPrivate patterns
	secrets             []Secret
}

func (g *Gate) policy() (policy, *verdict) {
	if g.life.Err() != nil || g.grant.Policy == nil {
		return policy{}, policyEnded.because("this sandbox has no network")
	}
	p, err := g.grant.Policy()
	if refusal, ok := errors.AsType[*api.Error](err); ok {
		return policy{}, policyEnded.because("%s", refusal.Message)
	} else if err != nil {
		return policy{}, policyEnded.because("this sandbox's network has been withdrawn").from(err)
	}
	return policy{parsePatterns(p.Allow), parsePatterns(p.AllowPrivate), p.Secrets}, nil
}

// pass is leave to reach one target.
type pass struct {
	to target
	// private is whether its addresses may be off the public internet.
	private bool
	// secrets are those that are bound to it.
	secrets []Secret
}

// brokered reports whether the proxy must read, and mask, all that the target says.
func (p pass) brokered() bool { return len(p.secrets) > 0 }

// judge looks only at the name. Nothing is resolved without a pass.
func (p policy) judge(t target) (pass, *verdict) {
	if !p.allow.match(t) {
		return pass{}, notAllowed.because("it isn't in network.allow; add it there, within the tenant's egress")
	}
	granted := pass{to: t, private: p.allowPrivate.match(t)}
	if t.pattern.Private() && !granted.private {
		return pass{}, offPublicInternet()
	}
	for _, secret := range p.secrets {
		if parsePatterns(secret.Hosts).match(t) {
			granted.secrets = append(granted.secrets, secret)
		}
	}
	return granted, nil
}

// judge asks for the policy of the moment.
func (g *Gate) judge(t target) (pass, *verdict) {
	if v := g.spend(0); v != nil {
		return pass{}, v
	}
	p, v := g.policy()
	if v != nil {
		return pass{}, v
	}
	return p.judge(t)
}
