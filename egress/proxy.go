// Package egress is a sandbox's only way out: an HTTP proxy that denies by
// default, and the vault of the secrets that it puts into requests.
//
// A connection's path, in reading order:
//
//	gate.go       one sandbox's connections and their caps
//	link.go       one connection from a program
//	request.go    what it asks for
//	policy.go     is the name allowed?
//	address.go    is the address public? (local.go: is it Rung's own?)
//	dial.go       resolve, check, and dial what was checked (upstream.go: through another proxy)
//	connect.go    what a CONNECT carries (sniff.go, hello.go), and tunnel.go to carry it
//	forward.go    one HTTP request and its reply (message.go: their bytes)
//	broker.go     secrets into a request (authority.go: the CA), and mask.go for its reply
//
// Every decision is a rule in verdict.go, and goes through record.go. Secrets
// at rest are in vault.go, token.go and seal.go.
package egress

import (
	"cmp"
	"context"
	"crypto/x509"
	"log/slog"
	"net"
	"net/netip"
	"sync/atomic"
	"time"
)

// Resolver looks names up. A *net.Resolver is one.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// Options configure a Proxy. All are optional.
type Options struct {
	// Vault gives the CA its key. Without one, the CA lasts as long as the Proxy.
	Vault    *Vault
	Resolver Resolver
	// Dial is given an address that was checked, or the upstream proxy's host and port.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// RootCAs verify the hosts of secrets, and an https upstream. Nil is the system's.
	RootCAs *x509.CertPool
	// Upstream is the http or https URL of a proxy to go through, with any
	// credentials. NoProxy lists the exceptions, as NO_PROXY does.
	Upstream, NoProxy string
	// UpstreamResolves gives the upstream proxy names, and not checked
	// addresses. Keeping those names off private addresses is then its job.
	UpstreamResolves bool
	Limits           Limits
	Log              *slog.Logger
}

// Limits are for each Gate, unless they say otherwise. One left zero is DefaultLimits'.
type Limits struct {
	// Open bounds the connections at one time, and NodeOpen those of all gates together.
	Open, NodeOpen int64
	// Total bounds the connections ever made to servers.
	Total int64
	// Bytes bounds what programs send and receive, together.
	Bytes int64
	// Lifetime and Idle end a connection. Handshake bounds each step of setting one up.
	Lifetime, Idle, Handshake time.Duration
}

// DefaultLimits returns the limits that apply where Options sets none.
func DefaultLimits() Limits {
	return Limits{
		Open: 256, NodeOpen: 4096, Total: 100_000, Bytes: 16 << 30,
		Lifetime: 6 * time.Hour, Idle: 15 * time.Minute, Handshake: time.Minute,
	}
}

func (l Limits) or(d Limits) Limits {
	return Limits{
		Open: cmp.Or(l.Open, d.Open), NodeOpen: cmp.Or(l.NodeOpen, d.NodeOpen), Total: cmp.Or(l.Total, d.Total), Bytes: cmp.Or(l.Bytes, d.Bytes),
		Lifetime: cmp.Or(l.Lifetime, d.Lifetime), Idle: cmp.Or(l.Idle, d.Idle), Handshake: cmp.Or(l.Handshake, d.Handshake),
	}
}

// Proxy is what a node's gates share. It holds nothing that needs closing.
type Proxy struct {
	limits    Limits
	resolver  Resolver
	dial      func(ctx context.Context, network, address string) (net.Conn, error)
	roots     *x509.CertPool
	upstream  *upstream
	authority *authority
	local     *local
	log       *slog.Logger
	// reviewEvery is how often open connections are held to policy and their time limits.
	reviewEvery time.Duration

	open atomic.Int64
}

// New checks the options and returns a Proxy.
func New(o Options) (*Proxy, error) {
	p := &Proxy{
		limits: o.Limits.or(DefaultLimits()), resolver: cmp.Or[Resolver](o.Resolver, net.DefaultResolver), dial: o.Dial,
		roots: o.RootCAs, log: cmp.Or(o.Log, slog.New(slog.DiscardHandler)), reviewEvery: time.Second,
	}
	if p.dial == nil {
		p.dial = new(net.Dialer).DialContext
	}
	p.local = newLocal(p.resolver)
	key := masterKey(hide(GenerateKey()))
	if o.Vault != nil {
		key = o.Vault.key
	}
	var err error
	if p.authority, err = newAuthority(key); err != nil {
		return nil, err
	}
	if p.upstream, err = newUpstream(o); err != nil {
		return nil, err
	}
	if p.upstream != nil {
		// A program that could talk to it would have a proxy with no policy.
		p.Forbid(func() []string { return []string{p.upstream.address} })
	}
	return p, nil
}

// Forbid adds to the addresses that no policy opens: host:port of Rung's own
// listeners, its peers' and its Redis. The function is called for each connection.
func (p *Proxy) Forbid(addresses func() []string) { p.local.forbid(addresses) }
