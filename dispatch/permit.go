package dispatch

import (
	"context"

	"github.com/rung/rung/api"
	"github.com/rung/rung/session"
)

// anyKey has the least risk and every scope, so what it is refused is refused to all of a tenant's keys.
var anyKey = api.Key{Author: api.AuthorTrusted, Scopes: []string{
	api.ScopeNetwork, api.ScopePrivate, api.ScopePackages, api.ScopeOverride, api.ScopeSecretPrefix + "*",
}}

// Permit refuses a session that its tenant's policy or CPU quota would give no work.
func (h *hooks) Permit(ctx context.Context, r *session.Record) error {
	owner, ok := h.owner(r)
	if !ok {
		return noSession(r.ID)
	}
	g, err := grantOf(r)
	if err != nil {
		return err
	}
	owner.Key = anyKey
	v := &visit{Dispatcher: h.Dispatcher, errand: &errand{Op: opResume}, caller: owner, record: *r, grant: g}
	if err := v.mayWork(); err != nil || h.meter == nil {
		return err
	}
	return h.meter.CheckCPU(ctx, owner)
}
