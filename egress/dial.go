package egress

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"syscall"
	"time"
)

// attemptPatience is how long one address may keep the next from being tried.
const attemptPatience = 10 * time.Second

// server is a link's connection to a target.
type server struct {
	*stream
	to target
	// address is zero if the upstream proxy resolved the name.
	address netip.Addr
	// secure is set once the proxy has verified the server, and speaks TLS to it.
	secure bool
	// used is set once it has answered a request.
	used bool
	drop func()
}

// dial replaces the link's server with a new connection to the target of a pass.
func (l *link) dial(granted pass) *verdict {
	l.dropServer()
	p := l.gate.proxy
	if l.gate.dialled.Add(1) > p.limits.Total {
		return connectionLimit.because("this sandbox has made its %d connections", p.limits.Total)
	}
	ctx, cancel := context.WithTimeout(l.life, p.limits.Handshake)
	defer cancel()
	addresses, v := p.resolve(ctx, granted)
	for i, address := range addresses {
		patience := attemptPatience
		if i == len(addresses)-1 {
			patience = p.limits.Handshake
		}
		var conn net.Conn
		if conn, v = p.connect(ctx, granted.to, address, patience); v == nil {
			stop := context.AfterFunc(l.life, func() { conn.Close() })
			l.server = &server{stream: newStream(conn), to: granted.to, address: address, drop: func() { stop(); conn.Close() }}
			l.route.Store(&route{to: granted.to, address: address})
			break
		}
	}
	return v
}

func (l *link) dropServer() {
	if l.server != nil {
		l.server.drop()
		l.server = nil
		l.route.Store(nil)
	}
}

// resolve returns a target's addresses, only if every one of them may be dialled.
func (p *Proxy) resolve(ctx context.Context, granted pass) ([]netip.Addr, *verdict) {
	if v := p.checkAddress(ctx, granted, netip.Addr{}); v != nil {
		return nil, v
	}
	literal, isLiteral := granted.to.literal()
	addresses := []netip.Addr{literal}
	if !isLiteral && !p.upstream.resolves(granted.to) {
		var err error
		addresses, err = p.resolver.LookupNetIP(ctx, "ip", granted.to.host)
		if err != nil || len(addresses) == 0 || !addresses[0].IsValid() {
			return nil, p.unresolved(err)
		}
	}
	for _, address := range addresses {
		if v := p.checkAddress(ctx, granted, address); v != nil {
			return nil, v
		}
	}
	return addresses, nil
}

func (p *Proxy) unresolved(err error) *verdict {
	why := "the lookup of its name failed"
	if dns, ok := errors.AsType[*net.DNSError](err); err == nil || ok && dns.IsNotFound {
		why = "there is no such host"
	}
	if p.upstream != nil {
		why += "; if only the upstream proxy can resolve names, the operator must set RUNG_EGRESS_PROXY_RESOLVES"
	}
	return resolveFailed.because("%s", why).from(err)
}

// connect dials the address that was checked, so a second answer from DNS can't change where it leads.
func (p *Proxy) connect(ctx context.Context, to target, address netip.Addr, patience time.Duration) (net.Conn, *verdict) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	where := to.String()
	if address.IsValid() {
		where = netip.AddrPortFrom(address.Unmap(), to.port).String()
	}
	if !address.IsValid() || p.upstream.carries(to.String()) && p.upstream.carries(where) {
		return p.connectUpstream(ctx, where)
	}
	conn, err := p.dial(ctx, "tcp", where)
	if err != nil {
		return nil, connectFailed.because("%s", explain(err)).from(err)
	}
	return conn, nil
}

// secure starts TLS to the link's server, and verifies it.
func (l *link) secure() *verdict {
	s, p := l.server, l.gate.proxy
	ctx, cancel := context.WithTimeout(l.life, p.limits.Handshake)
	defer cancel()
	conn := tls.Client(s.stream, &tls.Config{ServerName: s.to.host, RootCAs: p.roots, NextProtos: []string{"http/1.1"}})
	err := conn.HandshakeContext(ctx)
	if bad, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return unverified.because("its certificate isn't trusted, so nothing was sent: %v", bad.Err)
	} else if err != nil {
		return connectFailed.because("the TLS handshake with it failed").from(err)
	}
	s.stream, s.secure = newStream(conn), true
	return nil
}

// explain says why a connection failed, without the addresses that err holds.
func explain(err error) string {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		return "it didn't answer in time"
	}
	return "the connection failed"
}
