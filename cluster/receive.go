package cluster

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/rung/rung/api"
	"github.com/rung/rung/warmpool"
)

// serveRun is the receiver's half of a hand-off.
func (c *Cluster) serveRun(w http.ResponseWriter, r *http.Request) {
	in, out := json.NewDecoder(r.Body), json.NewEncoder(w)
	out.SetEscapeHTML(false)
	// A field that this version would ignore could be one that tightens policy.
	in.DisallowUnknownFields()
	send := func(a answer) { // If it is lost, the sender's half ends too.
		_ = out.Encode(a)
		_ = http.NewResponseController(w).Flush()
	}
	var h Handoff
	if err := in.Decode(&h); err != nil || h.Body == nil {
		send(answer{Error: c.declined("can't read the run, and may be of an older version")})
		return
	}
	if !c.admit() {
		send(answer{Error: c.declined("is draining")})
		return
	}
	defer c.guests.Done()

	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(c.ctx, cancel)()
	begin := make(chan struct{})
	go func() {
		defer cancel()
		var word bool
		if in.Decode(&word) == nil && word {
			close(begin)
			_, _ = in.Token() // Nothing more comes, but the end.
		}
	}()

	seat, err := c.host.Seat(ctx, &h)
	send(c.answerOf(ctx, &h, nil, err))
	if err != nil {
		return
	}
	select {
	case <-begin:
		var emit func(api.Event)
		if h.Stream {
			emit = func(e api.Event) { send(answer{Event: &e}) }
		}
		reply, err := seat.Run(ctx, emit)
		if err == nil && reply.Status == api.StatusCancelled && c.ctx.Err() != nil {
			reply.Route.Reasons = append(reply.Route.Reasons, "cancelled: node "+c.self.Node+" shut down")
		}
		send(c.answerOf(ctx, &h, reply, err))
	case <-ctx.Done():
		seat.Release()
		send(answer{Error: c.declined("is shutting down")})
	}
}

// admit counts a guest in, unless the node is draining.
func (c *Cluster) admit() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.draining {
		c.guests.Add(1)
	}
	return !c.draining
}

// Redeem reports whether a lease on one of this node's sandboxes is valid, and uses it up.
func (c *Cluster) Redeem(kind warmpool.Kind, lease string) bool { return c.leases.Redeem(kind, lease) }
