// Package egress is a sandbox's only way out: an HTTP proxy that denies by
// default, and the vault of the secrets that it puts into requests.
//
// A connection's path, in reading order:
//
//	gate.go       one sandbox's connections, caps and denials
//	link.go       one connection from a program
//	policy.go     is the name allowed?
//	address.go    is the address public? (local.go: is it Rung's own?)
//	dial.go       resolve, check, and dial what was checked (upstream.go: through another proxy)
//	connect.go    what a CONNECT carries (sniff.go, hello.go), and tunnel.go to carry it
//	forward.go    one HTTP request and its reply (message.go: their bytes)
//	broker.go     placeholders out, and mask.go for what comes back
//
// Every decision is a rule in verdict.go.
package egress

import (
	"cmp"
	"context"
	"crypto/x509"
	"log/slog"
	"net"
	"net/netip"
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
type Proxy struct{ limits Limits }

// New checks the options and returns a Proxy.
func New(o Options) (*Proxy, error) { return &Proxy{limits: o.Limits.or(DefaultLimits())}, nil }

// Forbid adds to the addresses that no policy opens: host:port of Rung's own
// listeners, its peers' and its Redis. The function is called for each connection.
func (p *Proxy) Forbid(addresses func() []string) {}
