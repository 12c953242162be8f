package dispatch

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/egress"
	"github.com/rung/rung/session"
	"github.com/rung/rung/tenants"
	"github.com/rung/rung/tiers"
)

// hooks tie this node's sessions to policy, quotas and the audit.
type hooks struct {
	*Dispatcher
	// started is false while the stored sessions are being read back.
	started atomic.Bool
}

func (d *Dispatcher) startSessions() {
	h := &hooks{Dispatcher: d}
	d.sessions.Start(h)
	h.started.Store(true)
}

// owner stands for a session's tenant, with no key.
func (h *hooks) owner(r *session.Record) (*tenants.Caller, bool) {
	tenant, ok := h.tenants.Owning(r.Owner)
	return &tenants.Caller{Tenant: tenant}, ok
}

func (h *hooks) Alive(r *session.Record) bool {
	_, ok := h.tenants.Owning(r.Owner)
	return ok
}

func (h *hooks) Hold(ctx context.Context, r *session.Record) (func(), error) {
	switch owner, ok := h.owner(r); {
	case !ok:
		return nil, api.Errorf(api.CodeUnauthorized, "the tenant has been deleted; use a key of another")
	case h.meter == nil:
		return func() {}, nil
	case !h.started.Load():
		return h.meter.KeepSession(owner), nil
	default:
		return h.meter.HoldSession(ctx, owner)
	}
}

func (h *hooks) Spent(r *session.Record, cpu time.Duration) {
	if owner, ok := h.owner(r); ok && h.meter != nil {
		h.meter.Spend(owner, r.Tier, cpu)
	}
}

func (h *hooks) Outfit(ctx context.Context, r *session.Record, box tiers.Box, fresh bool) (func(), error) {
	g, err := grantOf(r)
	if err != nil {
		return nil, err
	}
	if fresh {
		if err := h.mount(ctx, r, g, box); err != nil {
			return nil, err
		}
	}
	gate, err := h.outfit(ctx, box, holder{id: r.ID, tenant: r.Tenant, reach: r.Route.Reach, keyID: func() string {
		if s, ok := h.sessions.Get(r.ID); ok {
			return s.Record().KeyID
		}
		return r.KeyID // It is still being made.
	}}, &g.supplies)
	if err != nil {
		return nil, err
	}
	if !fresh {
		h.Event(r, opResume.action(), "")
	}
	if gate == nil {
		return nil, nil
	}
	h.gates.Store(r.ID, gate)
	return func() {
		h.gates.CompareAndDelete(r.ID, gate)
		gate.Close()
		// No later cell will report these.
		if denied := gate.Denials(); len(denied) > 0 {
			h.recordEvent(r, api.AuditRecord{Action: "session.denied", Denied: denied})
		}
	}, nil
}

func (h *hooks) Event(r *session.Record, action, detail string) {
	h.recordEvent(r, api.AuditRecord{Action: action, Detail: detail})
}

func (h *hooks) recordEvent(r *session.Record, record api.AuditRecord) {
	record.Time, record.Kind, record.Outcome, record.Node = time.Now(), api.AuditSession, string(api.StatusOK), h.node
	record.Session, record.Tenant, record.Key, record.User, record.Tier = r.ID, r.Tenant, r.KeyID, r.User, r.Tier
	if h.audit != nil {
		h.audit.Record(record)
	}
	if h.observe != nil && len(record.Denied) > 0 {
		h.observe(&record)
	}
}

// gates maps the id of each running session that has one to its *egress.Gate.
type gates struct{ sync.Map }

// denials are a session's since they were last asked for, its background processes' too.
func (g *gates) denials(id string) []api.Denial {
	if gate, ok := g.Load(id); ok {
		return gate.(*egress.Gate).Denials()
	}
	return nil
}
