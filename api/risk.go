package api

// Tier names a rung of the ladder.
type Tier string

// The rungs.
const (
	Wasm    Tier = "wasm"
	GVisor  Tier = "gvisor"
	MicroVM Tier = "microvm"
)

// Ladder lists the rungs, lowest first.
func Ladder() []Tier { return []Tier{Wasm, GVisor, MicroVM} }

// The headers of a run. HeaderTier pins a rung in a request, and names it in a reply.
const (
	HeaderTier = "X-Rung-Tier"
	HeaderRisk = "X-Rung-Risk"
)

// StandIn names what an operator lets take a real microVM's place.
type StandIn string

// The stand-ins.
const (
	StandInGVisor   StandIn = "gvisor"
	StandInEmulated StandIn = "emulated"
)

// Risk holds a request's own view of its risk. It can only raise the key's and the tenant's.
type Risk struct {
	Author  Author  `json:"author,omitempty"`
	Reach   Reach   `json:"reach,omitempty"`
	Tenancy Tenancy `json:"tenancy,omitempty"`
}

// Author says who wrote the code.
type Author string

// The authors, by rising risk.
const (
	AuthorTrusted  Author = "trusted"
	AuthorReviewed Author = "reviewed"
	AuthorModel    Author = "model"
)

// Reach says what data the code can touch.
type Reach string

// The reaches, by rising risk.
const (
	ReachNone    Reach = "none"
	ReachPublic  Reach = "public"
	ReachPrivate Reach = "private"
	ReachSecrets Reach = "secrets"
)

// Tenancy says whether people who don't trust each other share the hosts.
type Tenancy string

// The tenancies, by rising risk.
const (
	TenancySingle Tenancy = "single"
	TenancyMulti  Tenancy = "multi"
)
