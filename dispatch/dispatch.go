// Package dispatch is a request's life: it validates and classifies it, takes a
// sandbox on the lowest rung that will do, runs it, and climbs if it must.
package dispatch

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tenants"
	"github.com/rung/rung/tiers"
)

// DefaultWasmBudget is about what a Linux sandbox costs.
const DefaultWasmBudget = 200 * time.Millisecond

// Options configure a Dispatcher.
type Options struct {
	// Node is this server's id.
	Node string
	// Tiers are the rungs that are configured, in any order. They stay the caller's to close.
	Tiers []tiers.Tier
	// GVisorForMicroVM lets gVisor stand in on a host that has no microVMs.
	GVisorForMicroVM bool
	// WasmBudget is how long a run may stay on Wasm when a higher rung has room. Zero is DefaultWasmBudget.
	WasmBudget time.Duration
	// Languages lists an image's languages. For an image that doesn't exist its
	// error is fs.ErrNotExist or an *api.Error. Nil offers only the default image.
	Languages func(image string) ([]string, error)
	// Log may be nil.
	Log *slog.Logger
}

// Dispatcher runs requests. It is safe for concurrent use.
type Dispatcher struct {
	node      string
	ladder    ladder
	budget    time.Duration
	languages func(image string) ([]string, error)
	log       *slog.Logger
	climbs    *memory
}

// New makes a Dispatcher.
func New(o Options) *Dispatcher {
	d := &Dispatcher{
		node: o.Node, ladder: newLadder(o.Tiers, o.GVisorForMicroVM),
		budget: cmp.Or(o.WasmBudget, DefaultWasmBudget), languages: o.Languages,
		log: cmp.Or(o.Log, slog.New(slog.DiscardHandler)), climbs: newMemory(),
	}
	if d.languages == nil {
		d.languages = defaultImageOnly
	}
	return d
}

// Request is one authenticated call. Nothing in it is changed.
type Request struct {
	// ID becomes the reply's.
	ID     string
	Caller *tenants.Caller
	// Pin is the X-Rung-Tier header as it came, or "".
	Pin  string
	Body *api.RunRequest
}

// Run runs a request. A program that ran gives a reply, however it ended. An
// error is an *api.Error for the caller, ctx's if that ended before the program
// began, or else a fault for the log.
func (d *Dispatcher) Run(ctx context.Context, req Request) (*api.RunReply, error) {
	ctx, release := req.Caller.Bind(ctx)
	defer release()
	r := &run{Dispatcher: d}
	reply, err := r.do(ctx, req)
	if errors.Is(context.Cause(ctx), tenants.ErrRevoked) {
		if err != nil {
			err = api.Errorf(api.CodeUnauthorized, "the API key was revoked before the run could end; use another key")
		} else if reply.Status == api.StatusCancelled {
			reply.Route.Reasons = append(reply.Route.Reasons, "cancelled: the key was revoked")
		}
	}
	r.record(ctx, req, reply, err)
	return reply, err
}

// Explain says where Run would start a request now, and runs nothing.
func (d *Dispatcher) Explain(req Request) (*api.Explanation, error) {
	r := &run{Dispatcher: d}
	if err := r.admit(req); err != nil {
		return nil, err
	}
	if err := r.offered(); err != nil {
		r.because(err.Message)
	}
	if climb, ok := r.recall(); ok {
		if s, ok := r.shortcut(climb); ok {
			r.why = climb.reason()
			r.settle(s)
			return &api.Explanation{Tier: s.tier.Name(), Route: r.route}, nil
		}
	}
	s, ok := r.first(r.rungs)
	if !ok {
		r.because(r.unavailable().Message)
		return &api.Explanation{Route: r.route}, nil
	}
	r.settle(s)
	return &api.Explanation{Tier: s.tier.Name(), Route: r.route}, nil
}

// Capacity reports every rung of this node, those that aren't configured too.
func (d *Dispatcher) Capacity() api.Capacity {
	node := api.Node{ID: d.node, Tiers: map[api.Tier]api.TierStatus{}}
	for _, name := range api.Ladder() {
		status := d.ladder.status(name).TierStatus
		if s, ok := d.ladder.step(name, false); ok {
			status.StandIn = s.standIn
		}
		node.Tiers[name] = status
	}
	return api.Capacity{Nodes: []api.Node{node}}
}

// record writes a run's one log line. It holds no code, input or output.
func (r *run) record(ctx context.Context, req Request, reply *api.RunReply, err error) {
	level := slog.LevelDebug
	if r.override || r.route.StandIn != "" {
		level = slog.LevelInfo
	}
	if !r.log.Enabled(ctx, level) {
		return
	}
	outcome := cmp.Or(string(api.CodeOf(err)), string(api.CodeInternal))
	if err == nil {
		outcome = string(reply.Status)
	} else if errors.Is(err, ctx.Err()) {
		outcome = string(api.StatusCancelled)
	}
	r.log.LogAttrs(ctx, level, "run",
		slog.String("id", req.ID), slog.String("tenant", req.Caller.Tenant.Name), slog.String("key", req.Caller.Key.ID),
		slog.String("user", r.body.User), slog.Int("score", r.route.Score), slog.String("tier", string(r.tier)),
		slog.String("climbed_from", string(r.route.ClimbedFrom)), slog.String("stand_in", string(r.route.StandIn)),
		slog.Bool("override", r.override), slog.String("outcome", outcome))
}
