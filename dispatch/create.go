package dispatch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/cluster"
	"github.com/rung/rung/session"
	"github.com/rung/rung/tenants"
)

// create opens a session where a run with the same fields would go, but never on Wasm.
func (d *Dispatcher) create(ctx context.Context, caller *tenants.Caller, e *errand) (got result, err error) {
	r := &run{Dispatcher: d}
	if err := r.admitSession(caller, e); err != nil {
		return got, err
	}
	err = r.onLowest(ctx, func(s step) error {
		return r.ladder.onAnyNode(s, time.Now().Add(r.spec.Limits.QueueTimeout()), func(peer *cluster.Peer) (err error) {
			if peer == nil {
				got, err = r.open(ctx, caller, e, s, "")
				return err
			}
			e.Tier, e.StandIn = s.name, s.standIn
			if got, err = d.forward(ctx, e, d.toPeer(peer)); api.CodeOf(err) == api.CodeSessionUnavailable {
				return api.Errorf(api.CodeTierUnavailable, "node %s, which has the %s rung, is draining or can't be reached; try again", peer.Name(), s.name)
			}
			return err
		})
	})
	return got, err
}

// createFor judges a peer's request from scratch, and opens the session here or nowhere.
func (d *Dispatcher) createFor(ctx context.Context, caller *tenants.Caller, e *errand, from string) (result, error) {
	r := &run{Dispatcher: d}
	if err := r.admitSession(caller, e); err != nil {
		return result{}, err
	}
	s, err := r.agree(e.Tier, e.StandIn)
	if err != nil {
		return result{}, err
	}
	return r.open(ctx, caller, e, s, from)
}

func (r *run) admitSession(caller *tenants.Caller, e *errand) (err error) {
	e.Create = cmp.Or(e.Create, &api.SessionRequest{})
	asked := e.Create
	if asked.User != "" && e.User != "" && asked.User != e.User {
		return invalid("user", "differs from the one in %s; name the user once", api.HeaderUser)
	}
	body := &api.RunRequest{
		Risk: asked.Risk, Limits: asked.Limits, Network: asked.Network, Secrets: asked.Secrets, SealedSecrets: asked.SealedSecrets,
		Packages: asked.Packages, Image: asked.Image, Env: asked.Env, User: cmp.Or(asked.User, e.User),
	}
	if r.pin, err = parsePin(e.Pin); err != nil {
		return err
	}
	if err := checkOptions(body, caller.Ceilings()); err != nil {
		return err
	}
	r.body = withDefaults(*body, caller)
	if r.body.Image != api.DefaultImage {
		if _, err := r.languagesOf(r.body.Image); err != nil {
			return err
		}
	}
	if err := r.classify(Request{ID: e.ID, Caller: caller, Pin: e.Pin, Body: body}); err != nil {
		return err
	}
	r.terms.session = true
	return r.leaveWasm("a session")
}

// open makes the session on this node. from names the node that took the request, if that is another.
func (r run) open(ctx context.Context, caller *tenants.Caller, e *errand, s step, from string) (result, error) {
	s.local.demand.Note()
	if r.spec.Image != api.DefaultImage {
		if err := r.fetchImage(ctx, time.Now().Add(r.spec.Limits.QueueTimeout())); err != nil {
			return result{}, err
		}
	}
	r.settle(&seat{step: s})
	if from != "" {
		r.because("node " + r.node + " holds it: node " + from + ", which took the request, couldn't or had less room")
	}
	var layerBytes int64
	if r.order != nil {
		layer, how, err := r.layer(ctx, r.order, s.name, s.standIn)
		if err != nil {
			return result{}, err
		}
		layerBytes = layer.Bytes
		layer.Close()
		r.because(how)
	}
	g := grant{supplies: *cmp.Or(r.supplies, &supplies{}), Override: r.override}
	stored, err := json.Marshal(g)
	if err != nil {
		return result{}, err
	}
	record := session.Record{Owner: caller.Owner(), KeyID: caller.Key.ID, Env: r.body.Env, Grant: stored, LayerBytes: layerBytes, Session: api.Session{
		Tier: r.tier, Route: r.route, Tenant: caller.Tenant.Name, User: r.body.User, Image: r.body.Image, Limits: r.body.Limits,
		Secrets: g.secrets(), Packages: g.Packages, Metadata: e.Create.Metadata, Term: e.Term,
	}}
	if len(g.Allow) > 0 {
		record.Network = &api.Network{Allow: g.Allow}
	}
	made, err := r.sessions.Create(ctx, record, e.Create.Lifetimes)
	if err != nil {
		return result{}, err
	}
	if err := ctx.Err(); err != nil {
		made.End() // No one would learn its id.
		return result{}, err
	}
	return result{Session: new(made.Record().Session), Override: r.override}, nil
}

// grant is what a session's record keeps for the dispatcher.
type grant struct {
	supplies
	// Override is true if only that scope put the session on its rung.
	Override bool `json:"override,omitempty"`
}

func grantOf(r *session.Record) (*grant, error) {
	var g grant
	if err := json.Unmarshal(r.Grant, &g); err != nil {
		// The cause could quote a token.
		return nil, errors.New("the stored grant of the session " + r.ID + " is damaged")
	}
	return &g, nil
}
