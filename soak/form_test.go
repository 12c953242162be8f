package soak

import (
	"flag"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers/tiertest"
)

var (
	length = flag.Duration("soak", 0, "run the full form, with waves for this long")
	seed   = flag.Uint64("seed", 1, "chooses the traffic, and what is killed")
)

// form is all that differs between the short soak and the full one.
type form struct {
	// The waves go on until each target has had one, and length has passed.
	length time.Duration
	// A wave's jobs arrive within waveLength, with strays random kills among them.
	waveLength time.Duration
	strays     int
	// queueTimeout is that of most jobs in a wave.
	queueTimeout time.Duration
	// least is the right answers that the waves must bring, of each kind and on each rung.
	least int
	// rest comes before each census, so that idle Wasm workers retire.
	rest  time.Duration
	lanes []lane
	// The steady node has every rung, and the doomed one the lowest doomedRungs. Each has a budget for its pools.
	doomedRungs                int
	steadyPoolMB, doomedPoolMB int
}

// lane is the traffic of one rung.
type lane struct {
	tier api.Tier
	// kinds is how many of the kinds of traffic it has, at most.
	kinds int
	// Its capacity is the rate at which so many clients get through so many jobs.
	clients, probes int
	// share is its part of a wave's load, since the rungs draw on the same CPUs. most bounds its jobs in one wave.
	share float64
	most  int
}

// loads are the waves' multiples of the capacity, in turn.
var loads = []float64{2, 0.5, 1}

const (
	everyKind = 100
	// mostInFlight bounds the jobs under way. Later arrivals wait.
	mostInFlight = 2000
)

func chosenForm() form {
	if *length == 0 {
		return form{
			waveLength: 3 * time.Second, strays: 1, queueTimeout: tiertest.Patience,
			doomedRungs: 2, steadyPoolMB: 1, doomedPoolMB: 64,
			lanes: []lane{
				{tier: api.Wasm, kinds: everyKind, clients: 8, probes: 100, share: 0.4, most: 120},
				{tier: api.GVisor, kinds: everyKind, clients: 2, probes: 4, share: 0.4, most: 3},
				{tier: api.MicroVM, kinds: 1, clients: 1, probes: 1, share: 0.2, most: 1},
			},
		}
	}
	return form{
		length: *length, waveLength: min(20*time.Second, *length/10), strays: 6, queueTimeout: 10 * time.Second,
		least: int(*length / (10 * time.Minute)), rest: min(150*time.Second, *length/8),
		doomedRungs: 3, steadyPoolMB: 512, doomedPoolMB: 512,
		lanes: []lane{
			{tier: api.Wasm, kinds: everyKind, clients: 32, probes: 4000, share: 0.3, most: 200_000},
			{tier: api.GVisor, kinds: everyKind, clients: 8, probes: 64, share: 0.35, most: 2000},
			{tier: api.MicroVM, kinds: everyKind, clients: 4, probes: 16, share: 0.35, most: 2000},
		},
	}
}
