package dispatch

import (
	"context"
	"errors"
	"slices"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

const (
	// maxPieceBytes is the size beyond which held output isn't joined into one event.
	maxPieceBytes = 64 << 10
	// maxPieces bounds what a program that writes to its streams in turn can make
	// the relay hold. Beyond it, only the order within each stream is kept.
	maxPieces = 1 << 16
)

// relay passes a run's events to its caller, or holds them while the run may
// still start again elsewhere. A run that isn't streamed has a nil one.
type relay struct {
	emit func(api.Event) error
	// cancel stops the run, once emit has failed.
	cancel context.CancelFunc
	failed bool

	holding bool
	held    []piece
	// latest is the place in held of each stream's last piece.
	latest map[api.EventKind]int
}

type piece struct {
	kind   api.EventKind
	text   []byte
	result api.Bundle
}

// sink is what a seat is to tell its events to.
func (r *relay) sink() func(api.Event) {
	if r == nil {
		return nil
	}
	return r.take
}

func (r *relay) take(e api.Event) {
	switch {
	case r.holding:
		r.keep(e)
	case !r.failed && r.emit(e) != nil:
		r.failed = true
		r.cancel()
	}
}

func (r *relay) keep(e api.Event) {
	at, ok := r.latest[e.Kind]
	if ok && e.Kind != api.EventResult && len(r.held[at].text) < maxPieceBytes && (at == len(r.held)-1 || len(r.held) >= maxPieces) {
		r.held[at].text = append(r.held[at].text, e.Text...)
		return
	}
	r.latest[e.Kind], r.held = len(r.held), append(r.held, piece{e.Kind, []byte(e.Text), e.Result})
}

func (r *relay) hold() {
	if r != nil {
		r.holding, r.latest = true, map[api.EventKind]int{}
	}
}

// discard forgets the output of an attempt that is given up.
func (r *relay) discard() {
	if r != nil {
		r.held = nil
	}
}

// announce sends the route, which is settled, and all that was held. Later events pass straight through.
func (r *run) announce() {
	if r.relay == nil {
		return
	}
	route, held := r.route, r.relay.held
	route.Reasons = slices.Clip(route.Reasons)
	r.relay.holding, r.relay.held = false, nil
	r.relay.take(api.Event{Kind: api.EventRoute, Route: &api.Explanation{Tier: r.tier, Route: route}})
	for _, p := range held {
		r.relay.take(api.Event{Kind: p.kind, Text: string(p.text), Result: p.result})
	}
}

// canClimb reports whether a higher rung is allowed and available, be it full.
func (r *run) canClimb() bool {
	if !r.mayClimb() {
		return false
	}
	_, ok := r.first(r.rungs[1:])
	return ok
}

// streamWasm runs a program that has nowhere to climb to, and holds nothing
// back. So it is never started again, even if a higher rung turns up meanwhile.
func (r *run) streamWasm(ctx context.Context, wasm *seat) (*api.RunReply, error) {
	r.settle(wasm)
	r.announce()
	reply, err := r.exec(ctx, wasm)
	need, needy := errors.AsType[*tiers.NeedError](err)
	if !needy {
		return reply, err
	}
	if err := r.learnNeed(need.Need); err != nil {
		return nil, err
	}
	if _, ok := r.first(r.rungs); !ok {
		return nil, r.unavailable()
	}
	return nil, api.Errorf(api.CodeTierUnavailable,
		"the program needs %s. No rung offered that when its stream began, so it wasn't started again; one does now, so send it again", r.need)
}

// collect runs a program into a collector, and tells emit, unless that is nil, of its output as it comes.
func collect(into *tiers.Collector, emit func(api.Event), exec func(tiers.Sink) error) error {
	if emit == nil {
		return exec(into)
	}
	streamer := tiers.NewStreamer(into, emit)
	err := exec(streamer)
	if err == nil {
		streamer.Finish()
	}
	return err
}
