package egress

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	// rememberFor is how long this host's addresses, and those of Rung's services, are taken as known.
	rememberFor    = 5 * time.Second
	lookupPatience = 5 * time.Second
	maxRemembered  = 4096
	// thisHost is the key of the interfaces' addresses. No name is empty.
	thisHost = ""
)

// local knows this host's addresses, and those of Rung's own services.
type local struct {
	resolver   Resolver
	interfaces func() ([]net.Addr, error)

	mu       sync.Mutex
	services []func() []string
	known    map[string]lookup
}

type lookup struct {
	at        time.Time
	addresses []netip.Addr
	err       error
}

func newLocal(resolver Resolver) *local {
	return &local{resolver: resolver, interfaces: net.InterfaceAddrs, known: map[string]lookup{}}
}

func (l *local) forbid(services func() []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.services = append(l.services, services)
}

// isHere reports whether an address leads to this host.
func (l *local) isHere(address netip.Addr) (bool, error) {
	if address = plain(address); address.IsLoopback() || address.IsUnspecified() || address.Is4() && address.As4()[0] == 0 {
		return true, nil
	}
	own, err := l.addressesOf(context.Background(), thisHost)
	return slices.Contains(own, address), err
}

// isService reports whether a target is one of Rung's services, by its name or by its address.
func (l *local) isService(ctx context.Context, to target, address netip.Addr) (bool, error) {
	l.mu.Lock()
	lists := l.services
	l.mu.Unlock()
	for _, list := range lists {
		for _, service := range list() {
			host, port, _ := net.SplitHostPort(service)
			if n, _ := strconv.Atoi(port); n != int(to.port) {
				continue
			}
			if host = strings.ToLower(strings.TrimSuffix(host, ".")); host == to.host {
				return true, nil
			}
			if address.IsValid() {
				if same, err := l.leadsTo(ctx, plain(address), host); same || err != nil {
					return same, err
				}
			}
		}
	}
	return false, nil
}

// leadsTo reports whether an address is a service's. All of this host's
// addresses count as one, since a listener may be bound to all of them.
func (l *local) leadsTo(ctx context.Context, address netip.Addr, service string) (bool, error) {
	here, err := l.isHere(address)
	if err != nil || service == "" {
		return here, err
	}
	var theirs []netip.Addr
	if literal, err := netip.ParseAddr(service); err == nil {
		theirs = []netip.Addr{plain(literal)}
	} else if theirs, err = l.addressesOf(ctx, service); err != nil && (here || !public(address)) {
		// A service that never resolved may be at any private address. It mustn't close its port on the whole internet.
		return false, fmt.Errorf("resolve %s: %w", service, err)
	}
	return slices.ContainsFunc(theirs, func(other netip.Addr) bool {
		alsoHere, _ := l.isHere(other)
		return other == address || here && alsoHere
	}), nil
}

// addressesOf falls back on the last answer when a lookup fails.
func (l *local) addressesOf(ctx context.Context, name string) ([]netip.Addr, error) {
	l.mu.Lock()
	last := l.known[name]
	l.mu.Unlock()
	if time.Since(last.at) < rememberFor {
		return last.addresses, last.err
	}
	if found, err := l.lookUp(ctx, name); err == nil || last.addresses == nil {
		last = lookup{addresses: found, err: err}
	}
	last.at = time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.known) >= maxRemembered {
		clear(l.known)
	}
	l.known[name] = last
	return last.addresses, last.err
}

func (l *local) lookUp(ctx context.Context, name string) (all []netip.Addr, _ error) {
	if name == thisHost {
		found, err := l.interfaces()
		for _, a := range found {
			if prefix, err := netip.ParsePrefix(a.String()); err == nil {
				all = append(all, plain(prefix.Addr()))
			}
		}
		return all, err
	}
	// The answer serves every sandbox, so the one that asked mustn't be able to spoil it by leaving.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lookupPatience)
	defer cancel()
	found, err := l.resolver.LookupNetIP(ctx, "ip", name)
	for _, a := range found {
		all = append(all, plain(a))
	}
	return all, err
}
