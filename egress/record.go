package egress

import (
	"context"
	"log/slog"
	"slices"

	"github.com/rung/rung/api"
)

const (
	// maxDenials bounds those that are told apart. The rest are counted together.
	maxDenials = 32
	otherHosts = "(others)"
	// loudLines bounds what a program can put in the log, above debug level, between two calls of Denials.
	loudLines = 200
)

// record is the one log line of a decision, and keeps it if it is a denial.
// Neither has a request's path or headers.
func (g *Gate) record(host string, v *verdict, details ...any) {
	g.mu.Lock()
	g.decisions++
	loud := g.decisions <= loudLines
	if v.rule.denies() {
		first := g.countLocked(api.Denial{Host: host, Rule: v.rule.String(), Message: v.message, Count: 1})
		loud = loud || first
	}
	g.mu.Unlock()

	level := slog.LevelDebug
	if loud {
		level = slog.LevelInfo
	}
	line := append([]any{"id", g.grant.ID, "tenant", g.grant.Tenant, "host", host, "rule", v.rule.String()}, details...)
	if v.message != "" {
		line = append(line, "message", v.message)
	}
	if v.cause != nil {
		line = append(line, "cause", v.cause)
	}
	g.proxy.log.Log(context.Background(), level, "egress", line...)
}

func (g *Gate) countLocked(d api.Denial) (first bool) {
	same := func(other api.Denial) bool { return other.Host == d.Host && other.Rule == d.Rule }
	if len(g.denials) >= maxDenials && !slices.ContainsFunc(g.denials, same) {
		d.Host, d.Message = otherHosts, "too many hosts were denied to list them all"
	}
	if i := slices.IndexFunc(g.denials, same); i >= 0 {
		g.denials[i].Count++
		return false
	}
	g.denials = append(g.denials, d)
	return true
}

// Denials returns what was refused since the last call, in order. A denial is
// here before the program hears of it.
func (g *Gate) Denials() []api.Denial {
	g.mu.Lock()
	defer g.mu.Unlock()
	denials := g.denials
	g.denials, g.decisions = nil, 0
	return denials
}
