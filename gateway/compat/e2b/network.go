package e2b

import (
	"net/netip"
	"slices"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gateway/compat"
)

// everywhere is how the SDKs spell all traffic.
const everywhere = "0.0.0.0/0"

type networkRules struct {
	AllowOut    []string       `json:"allowOut"`
	DenyOut     []string       `json:"denyOut"`
	Transforms  map[string]any `json:"rules,omitempty"`
	EgressProxy map[string]any `json:"egressProxy,omitempty"`
	MaskHost    string         `json:"maskRequestHost,omitempty"`
	HTTPSPorts  []int          `json:"httpsPorts,omitempty"`
	Public      bool           `json:"allowPublicTraffic"`
}

// allowed gives the hosts to ask for, or nil for the key's defaults, which are what "the internet" means here.
// As on E2B, what is allowed by name wins over what is denied.
func (n *networkRules) allowed(offline bool, defaults *api.Network) (*api.Network, error) {
	switch {
	case len(n.Transforms) > 0:
		return nil, notSupported("network.rules", "give the key default secrets, which Rung's proxy puts into requests")
	case n.EgressProxy != nil:
		return nil, notSupported("network.egressProxy", "the operator can set RUNG_EGRESS_PROXY")
	case n.Public || n.MaskHost != "" || len(n.HTTPSPorts) > 0:
		return nil, notSupported("reaching a sandbox's ports", "leave out allowPublicTraffic, maskRequestHost and httpsPorts")
	}
	hasDefaults := defaults != nil && len(defaults.Allow) > 0
	switch {
	case len(n.AllowOut) > 0:
	case offline || slices.Contains(n.DenyOut, everywhere):
		return &api.Network{Allow: []string{}}, nil
	case len(n.DenyOut) > 0 && hasDefaults:
		return nil, notSupported("denying only some addresses", "list the hosts that are needed in allowOut")
	default:
		return nil, nil
	}
	hosts := []string{}
	for _, entry := range n.AllowOut {
		switch block, err := netip.ParsePrefix(entry); {
		case err != nil:
			hosts = append(hosts, entry)
		case block.IsSingleIP():
			hosts = append(hosts, block.Addr().String())
		case block.Bits() > 0:
			return nil, compat.Invalid("network.allowOut", "Rung doesn't support ranges such as %s; list hosts or single addresses", block)
		case hasDefaults:
			hosts = append(hosts, defaults.Allow...)
		}
	}
	return &api.Network{Allow: hosts}, nil
}
