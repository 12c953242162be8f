package dispatch

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

// ladder is this node's rungs, and the operator's rule for stand-ins.
type ladder struct {
	rungs            map[api.Tier]tiers.Tier
	gvisorForMicroVM bool
}

// step is an available rung, taken for itself or in another's place.
type step struct {
	tier    tiers.Tier
	standIn api.StandIn
	// room is false if runs are already waiting for it.
	room bool
}

func newLadder(rungs []tiers.Tier, gvisorForMicroVM bool) ladder {
	l := ladder{rungs: map[api.Tier]tiers.Tier{}, gvisorForMicroVM: gvisorForMicroVM}
	for _, tier := range rungs {
		l.rungs[tier.Name()] = tier
	}
	return l
}

func (l ladder) status(name api.Tier) tiers.Status {
	if tier, ok := l.rungs[name]; ok {
		return tier.Status()
	}
	return tiers.Status{Lacking: true, TierStatus: api.TierStatus{Reason: "it isn't configured; add it to RUNG_TIERS"}}
}

// step finds what serves for a rung now. Nothing stands in for a pinned one.
func (l ladder) step(name api.Tier, pinned bool) (step, bool) {
	status := l.status(name)
	if status.Available {
		return step{tier: l.rungs[name], standIn: status.StandIn, room: status.Queued == 0}, true
	}
	if name != api.MicroVM || !status.Lacking || !l.gvisorForMicroVM || pinned {
		return step{}, false
	}
	status = l.status(api.GVisor)
	if !status.Available || len(status.Unenforced) > 0 {
		return step{}, false
	}
	return step{tier: l.rungs[api.GVisor], standIn: api.StandInGVisor, room: status.Queued == 0}, true
}

// whyNot gives the state of each of the rungs, and what the operator can do about a missing microVM.
func (l ladder) whyNot(names []api.Tier, pinned bool) string {
	var parts []string
	for _, name := range names {
		status := l.status(name)
		parts = append(parts, fmt.Sprintf("%s: %s.", name, reasonOf(status)))
		if name == api.MicroVM && status.Lacking {
			parts = append(parts, l.choices(pinned, len(names) == 1))
		}
	}
	return strings.Join(append(parts, "`rung doctor` shows the state of each rung."), " ")
}

// choices are the ways to serve what needs a microVM on a host that has none.
func (l ladder) choices(pinned, onlyMicroVM bool) string {
	const (
		real     = "For microVMs the operator can run Rung on a host with KVM, or set RUNG_ALLOW_EMULATED_VM=true (development only: no security boundary)."
		standsIn = " RUNG_GVISOR_FOR_MICROVM is set, but "
	)
	switch gvisor := l.status(api.GVisor); {
	case pinned:
		return real + " gVisor never stands in for a pinned microvm."
	case !onlyMicroVM:
		return real
	case !l.gvisorForMicroVM:
		return real + " Or RUNG_GVISOR_FOR_MICROVM=true lets gVisor stand in, with a weaker boundary."
	case !gvisor.Available:
		return real + standsIn + "gvisor isn't available: " + reasonOf(gvisor) + "."
	default:
		return real + standsIn + "gVisor can't stand in while it can't enforce these limits here: " + strings.Join(gvisor.Unenforced, ", ") + "."
	}
}

func reasonOf(status tiers.Status) string {
	return strings.TrimSuffix(cmp.Or(status.Reason, "it wasn't ready; try again"), ".")
}
