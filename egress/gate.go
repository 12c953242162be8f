package egress

import (
	"context"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

// Grant describes one sandbox to the proxy.
type Grant struct {
	// ID, a run's or a session's, and Tenant are for the log.
	ID, Tenant string
	// Policy is asked at each request, and each second while connections are
	// open, from many goroutines. An error denies everything; if it is an
	// *api.Error, the program is shown its message.
	Policy func() (Policy, error)
	// Placeholders come from NewPlaceholders.
	Placeholders map[string]string
}

// Gate is one sandbox's way out.
type Gate struct {
	proxy *Proxy
	grant Grant
	life  context.Context
	end   context.CancelFunc

	open, dialled, bytes atomic.Int64
	forms                formCache

	mu    sync.Mutex
	links map[*link]struct{}
	// reviewing is set while the goroutine that reviews links runs.
	reviewing bool
	denials   []api.Denial
	decisions int
}

// Open makes a Gate, which the caller must Close.
func (p *Proxy) Open(grant Grant) *Gate {
	g := &Gate{proxy: p, grant: grant, links: map[*link]struct{}{}}
	g.life, g.end = context.WithCancel(context.Background())
	return g
}

// Wiring connects a sandbox to the gate. Only one with secrets is told to trust the CA.
func (g *Gate) Wiring() tiers.Wiring {
	wiring := tiers.Wiring{Serve: g.serve, Env: maps.Clone(g.grant.Placeholders)}
	if policy, _ := g.policy(); len(g.grant.Placeholders)+len(policy.secrets) > 0 {
		wiring.CA = g.proxy.authority.pem
	}
	return wiring
}

// Close ends the gate's connections, and refuses later ones. It doesn't wait.
func (g *Gate) Close() { g.end() }

func (g *Gate) serve(conn net.Conn) {
	l := newLink(g, conn)
	defer l.close()
	if !g.add(l) {
		g.record(unknownHost, g.tooManyOpen())
		return
	}
	defer g.remove(l)

	limits := g.proxy.limits
	switch mine, all := g.open.Add(1), g.proxy.open.Add(1); {
	case mine > limits.Open:
		l.turnAway(g.tooManyOpen())
	case all > limits.NodeOpen:
		l.turnAway(connectionLimit.because("this node has its most connections open; try again"))
	default:
		l.serve()
	}
	g.open.Add(-1)
	g.proxy.open.Add(-1)
	l.linger()
}

func (g *Gate) tooManyOpen() *verdict {
	return connectionLimit.because("a sandbox may have %d connections open; close some", g.proxy.limits.Open)
}

// add has room beyond the cap, for links that are being told so or are closing.
func (g *Gate) add(l *link) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if int64(len(g.links)) >= 2*g.proxy.limits.Open+16 {
		return false
	}
	g.links[l] = struct{}{}
	if !g.reviewing {
		g.reviewing = true
		go g.keepReviewing()
	}
	return true
}

func (g *Gate) remove(l *link) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.links, l)
}

// keepReviewing ends the links that policy or time no longer allows, until there are none.
func (g *Gate) keepReviewing() {
	for {
		select {
		case <-g.life.Done():
			return
		case <-time.After(g.proxy.reviewEvery):
		}
		g.mu.Lock()
		links := slices.Collect(maps.Keys(g.links))
		g.reviewing = len(links) > 0
		g.mu.Unlock()
		if len(links) == 0 {
			return
		}
		// Routes are read before the policy, so that none is held to an older one than let it in.
		routes := make([]*route, len(links))
		for i, l := range links {
			routes[i] = l.route.Load()
		}
		policy, ended := g.policy()
		for i, l := range links {
			if v := l.review(routes[i], policy, ended); v != nil {
				l.cut(v)
			}
		}
	}
}

// spend counts bytes against the cap.
func (g *Gate) spend(n int) *verdict {
	if most := g.proxy.limits.Bytes; g.bytes.Add(int64(n)) > most {
		return byteLimit.because("this sandbox has used its %d bytes of network traffic", most)
	}
	return nil
}
