package egress

import (
	"net"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

// Policy is what a sandbox may do now. Entries are host, *.host or host:port.
type Policy struct {
	// Allow is all that it may reach. Of that, AllowPrivate may be off the public internet.
	Allow, AllowPrivate []string
	Secrets             []Secret
}

// Grant describes one sandbox to the proxy.
type Grant struct {
	ID, Tenant   string
	Policy       func() (Policy, error)
	Placeholders map[string]string
}

// Gate is one sandbox's way out.
type Gate struct{ grant Grant }

// Open makes a Gate, which the caller must Close.
func (p *Proxy) Open(g Grant) *Gate { return &Gate{g} }

// Wiring connects a sandbox to the gate.
func (g *Gate) Wiring() tiers.Wiring {
	return tiers.Wiring{Serve: func(conn net.Conn) { conn.Close() }, Env: g.grant.Placeholders}
}

// Denials returns what was refused since the last call.
func (g *Gate) Denials() []api.Denial { return nil }

// Close ends the gate's connections.
func (g *Gate) Close() {}
