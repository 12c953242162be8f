package api

// Capacity answers GET /capacity.
type Capacity struct {
	Nodes []Node `json:"nodes"`
}

// Node is one server's share of the capacity.
type Node struct {
	ID    string              `json:"id"`
	Tiers map[Tier]TierStatus `json:"tiers"`
}

// TierStatus is the state of one rung on one node.
type TierStatus struct {
	Available bool `json:"available"`
	// Reason says why the rung isn't available, or how far its set-up is, and what mends it.
	Reason string `json:"reason"`
	Warm   int    `json:"warm"`
	Busy   int    `json:"busy"`
	Queued int    `json:"queued"`
	// Backend names what implements the rung here, with its version.
	Backend string `json:"backend,omitempty"`
	// Unenforced names the limits that this host can't hold a run to.
	Unenforced []string `json:"unenforced,omitempty"`
	StandIn    StandIn  `json:"stand_in,omitempty"`
}
