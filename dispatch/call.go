package dispatch

import (
	"context"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tenants"
)

func (d *Dispatcher) call(ctx context.Context, c Call, e *errand) (result, error) {
	return d.gather(ctx, c.Caller, e)
}

func (d *Dispatcher) gather(context.Context, *tenants.Caller, *errand) (result, error) {
	return result{}, api.Errorf(api.CodeTierUnavailable, "this node keeps no sessions")
}
