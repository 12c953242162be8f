package dispatch

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

// listen returns what has been streamed so far, with the time of each event after the first.
func (r *rig) listen() *strings.Builder {
	var heard strings.Builder
	began := time.Now()
	r.Emit = func(e api.Event) error {
		if e.Kind == api.EventRoute {
			fmt.Fprintf(&heard, "%s/%s", e.Route.Tier, e.Route.Route.ClimbedFrom)
		} else {
			fmt.Fprintf(&heard, " %s:%s at %v", e.Kind, e.Text, time.Since(began))
		}
		return nil
	}
	return &heard
}

func (r *rig) streams(tier api.Tier, want string) {
	r.t.Helper()
	heard := r.listen()
	r.runsOn(tier)
	equal(r, heard.String(), want)
}

func TestAStreamShowsOneRunsOutput(t *testing.T) {
	need := &tiers.NeedError{Need: "threads"}
	alone := func(r *rig) { r.gvisor.missing(true); r.microvm.missing(true) }
	timed(t, func(r *rig) { r.wasm.work, r.gvisor.work = time.Second, time.Second }, map[string]func(*rig){
		"Linux is live":                 func(r *rig) { r.Body.Language = api.Bash; r.streams(api.GVisor, "gvisor/ stdout:gvisor at 0s") },
		"pinned Wasm is live":           func(r *rig) { r.Pin = "wasm"; r.streams(api.Wasm, "wasm/ stdout:wasm at 0s") },
		"Wasm with none above is live":  func(r *rig) { alone(r); r.streams(api.Wasm, "wasm/ stdout:wasm at 0s") },
		"Wasm that may climb is held":   func(r *rig) { r.wasm.work = ms; r.streams(api.Wasm, "wasm/ stdout:wasm at 1ms") },
		"and so it is below a full one": func(r *rig) { r.gvisor.status.Queued = 1; r.streams(api.Wasm, "wasm/ stdout:wasm at 1s") },
		"a climb over budget":           func(r *rig) { r.streams(api.GVisor, "gvisor/wasm stdout:gvisor at 200ms") },
		"a climb for a need": func(r *rig) {
			r.wasm.work, r.wasm.failure = ms, need
			r.streams(api.GVisor, "gvisor/wasm stdout:gvisor at 1ms")
		},
		"a climb that is refused": func(r *rig) {
			r.wasm.failure, r.gvisor.wait = need, time.Hour
			heard := r.listen()
			r.refuses(api.CodeOverloaded)
			equal(r, heard.String(), "")
		},
		"a need after output was sent": func(r *rig) {
			ready := r.gvisor.status
			alone(r)
			r.wasm.failure = need
			r.listen()
			r.refuses(api.CodeTierUnavailable, "needs threads", "no gvisor here")
			r.Emit = func(api.Event) error { r.gvisor.status = ready; return nil }
			r.refuses(api.CodeTierUnavailable, "needs threads", "send it again")
			equal(r, r.gvisor.runs.Load(), 0)
			r.streams(api.GVisor, "gvisor/ stdout:gvisor at 0s")
		},
		"a reader that fails cancels the run": func(r *rig) {
			r.Pin, r.Emit = "gvisor", func(api.Event) error { r.wasm.runs.Add(1); return io.ErrClosedPipe }
			equal(r, r.runsOn(api.GVisor).Status, api.StatusCancelled)
			equal(r, r.wasm.runs.Load(), 1)
		},
	})
}

func TestAPeersRunStreamsWhileASlowReaderHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	home, gateway := newMember(t, "home", api.Wasm, api.GVisor), newMember(t, "gateway")
	home.wasm.failure, home.gvisor.work = &tiers.NeedError{Need: "threads"}, time.Hour
	join(t, home, gateway)
	heard, other := "", gateway.Request
	other.Pin = "wasm"
	gateway.Emit = func(e api.Event) error {
		if heard += string(e.Kind) + ":" + e.Text + " "; e.Kind == api.EventRoute {
			return nil
		}
		_, err := gateway.Run(t.Context(), other)
		equal(gateway.rig, api.CodeOf(err), api.CodeTierUnsuitable)
		return io.ErrClosedPipe
	}
	equal(gateway.rig, gateway.runsAt("home", api.GVisor).Status, api.StatusCancelled)
	equal(gateway.rig, heard, "route: stdout:gvisor ")
}

func TestHeldOutputKeepsItsOrderInFewPieces(t *testing.T) {
	var told []string
	r := &run{relay: &relay{emit: func(e api.Event) error { told = append(told, string(e.Kind)+e.Text); return nil }}}
	r.relay.hold()
	for _, kind := range []api.EventKind{api.EventStdout, api.EventStdout, api.EventStderr, api.EventResult, api.EventResult} {
		r.relay.take(api.Event{Kind: kind, Text: "."})
	}
	for range maxPieces {
		r.relay.take(api.Event{Kind: api.EventStdout, Text: "."})
		r.relay.take(api.Event{Kind: api.EventStderr, Text: "."})
	}
	r.announce()
	if got := fmt.Sprint(told[:6]); got != "[route stdout.. stderr. result. result. stdout.]" || len(told) > maxPieces+3 {
		t.Errorf("%d events began with %s", len(told), got)
	}
	if got := strings.Count(strings.Join(told, ""), "."); got != 5+2*maxPieces {
		t.Errorf("%d bytes were told", got)
	}
}
