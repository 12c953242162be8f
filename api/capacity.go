package api

// Capacity answers GET /capacity.
type Capacity struct {
	// Nodes are those alive: the one that answers, then the others by id.
	Nodes []Node `json:"nodes"`
}

// Zone is the kind of run that a node takes while zoning is on.
type Zone string

// The zones.
const (
	ZonePublic  Zone = "public"
	ZonePrivate Zone = "private"
)

// Node is one server's share of the capacity.
type Node struct {
	ID   string `json:"id"`
	Zone Zone   `json:"zone"`
	// Draining is true once it takes no more work from its peers.
	Draining bool                `json:"draining,omitempty"`
	Tiers    map[Tier]TierStatus `json:"tiers"`
}

// TierStatus is the state of one rung on one node.
type TierStatus struct {
	Available bool `json:"available"`
	// Reason says why the rung isn't available, or how far its set-up is, and what mends it.
	Reason string `json:"reason"`
	Warm   int    `json:"warm"`
	Busy   int    `json:"busy"`
	Queued int    `json:"queued"`
	// Slots is how many runs go at once, if the rung says.
	Slots int `json:"slots,omitempty"`
	// RefillPerSecond is how many sandboxes it can start a second, judged by its
	// latest starts. It is zero before the first, and on Wasm, which needs no refills.
	RefillPerSecond float64 `json:"refill_per_second,omitempty"`
	// DemandPerSecond is how many runs asked for it a second, over about the last ten.
	DemandPerSecond float64 `json:"demand_per_second,omitempty"`
	// Backend names what implements the rung here, with its version.
	Backend string `json:"backend,omitempty"`
	// Unenforced names the limits that this host can't hold a run to.
	Unenforced []string `json:"unenforced,omitempty"`
	StandIn    StandIn  `json:"stand_in,omitempty"`
}
