package api

import "time"

// Stats answers GET /admin/stats: recent runs, counted in steps of time.
type Stats struct {
	// Node answered.
	Node string `json:"node"`
	// Window is "5m", "1h" or "24h".
	Window      string `json:"window"`
	StepSeconds int    `json:"step_seconds"`
	// Shared is true if the service uses Redis. Local is true while that is out
	// of reach, and the figures are this node's alone.
	Shared bool `json:"shared"`
	Local  bool `json:"local"`
	// Now is the node's clock.
	Now time.Time `json:"now"`
	// Points has every step of the window, oldest first. The last is still filling.
	Points []StatsPoint `json:"points"`
	// Total is the whole window.
	Total StatsPoint `json:"total"`
}

// StatsPoint counts the requests that ended in a span which starts at Time.
type StatsPoint struct {
	Time time.Time `json:"time"`
	// Tiers leaves out the rungs on which nothing happened.
	Tiers map[Tier]TierStats `json:"tiers,omitempty"`
	// Refusals counts the requests that got an error in place of a reply.
	Refusals map[Code]int64 `json:"refusals,omitempty"`
}

// TierStats is one rung's share of a StatsPoint.
type TierStats struct {
	// Runs ended on this rung. Warm of them found a sandbox ready, and Failed had a status other than "ok".
	Runs   int64 `json:"runs"`
	Warm   int64 `json:"warm"`
	Failed int64 `json:"failed"`
	// Climbs left this rung for a higher one.
	Climbs int64 `json:"climbs"`
	// The percentiles are of the time from admission to the answer, to within a tenth.
	P50MS float64 `json:"p50_ms"`
	P99MS float64 `json:"p99_ms"`
}
