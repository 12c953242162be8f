package dispatch

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rung/rung/api"
	"github.com/rung/rung/cluster"
	"github.com/rung/rung/tiers"
)

// maxPeersNamed keeps a refusal short in a large cluster.
const maxPeersNamed = 3

// whyNot gives the state of each of the rungs, and what the operator can do about a missing zone or microVM.
func (l ladder) whyNot(names []api.Tier, t terms) string {
	peers := slices.DeleteFunc(slices.Clone(l.cluster.Peers()), func(p *cluster.Peer) bool { return !t.allow(p.Zone()) })
	if !t.allow(l.zone) && len(peers) == 0 {
		return fmt.Sprintf("Zoning is on, so the run needs a %s node, and none is alive. The operator can start one with RUNG_ZONE=%[1]s, or turn zoning off.", t.zone)
	}
	peers = slices.DeleteFunc(peers, func(p *cluster.Peer) bool { return !t.metBy(p.Offer()) })
	here := t.allow(l.zone) && t.metBy(l.offer)
	switch {
	case here || len(peers) > 0:
	case t.secrets:
		return "Secrets are served only by nodes that have RUNG_SECRETS_KEY, and none that could take the run has. The operator can set it on one."
	default:
		return "No node that could take it holds sessions. The operator can start one without RUNG_STATELESS."
	}
	var parts []string
	if t.secrets && l.cluster != nil {
		parts = append(parts, "Only nodes with RUNG_SECRETS_KEY count.")
	}
	if t.zone != "" {
		parts = append(parts, fmt.Sprintf("Zoning is on, so only %s nodes count.", t.zone))
	}
	for _, name := range names {
		status := l.status(name)
		if here {
			parts = append(parts, fmt.Sprintf("%s: %s.", name, reasonOf(status)))
		}
		for _, p := range peers[:min(len(peers), maxPeersNamed)] {
			reason := reasonOf(p.Rung(name))
			if p.Draining() {
				reason = "the node is draining"
			}
			parts = append(parts, fmt.Sprintf("%s on node %s: %s.", name, p.Name(), reason))
		}
		if name == api.MicroVM && (status.Lacking || status.StandIn != "") {
			parts = append(parts, l.choices(t, len(names) == 1))
		}
	}
	return strings.Join(append(parts, "`rung doctor` shows the state of each rung."), " ")
}

// choices are the ways to serve what needs a microVM on a host that has none.
func (l ladder) choices(t terms, onlyMicroVM bool) string {
	const (
		real     = "For microVMs the operator can run Rung on a host with KVM, or set RUNG_ALLOW_EMULATED_VM=true (development only: no security boundary)."
		standsIn = " RUNG_GVISOR_FOR_MICROVM is set, but "
	)
	switch gvisor := l.status(api.GVisor); {
	case l.realMicroVMs():
		return "Nothing stands in while any node offers real microVMs."
	case t.pinned:
		return real + " gVisor never stands in for a pinned microvm."
	case !onlyMicroVM:
		return real
	case !l.gvisorForMicroVM:
		return real + " Or RUNG_GVISOR_FOR_MICROVM=true lets gVisor stand in, with a weaker boundary."
	case !t.allow(l.zone):
		return real + standsIn + "no node of that zone has it set and a gVisor that can stand in."
	case !gvisor.Available:
		return real + standsIn + "gvisor isn't available: " + reasonOf(gvisor) + "."
	default:
		return real + standsIn + "gVisor can't stand in while it can't enforce these limits here: " + strings.Join(gvisor.Unenforced, ", ") + "."
	}
}

func reasonOf(status tiers.Status) string {
	if status.Available && status.StandIn == api.StandInEmulated {
		return "its VMs are only emulated"
	}
	return strings.TrimSuffix(cmp.Or(status.Reason, "it wasn't ready; try again"), ".")
}
