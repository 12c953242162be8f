package dispatch

import (
	"context"

	"github.com/rung/rung/tenants"
)

// Lock lets a tenant's calls on different nodes take turns at what has that name, such as
// finding a session or else making it. It waits for nothing on a lone node, or while Redis is away.
func (d *Dispatcher) Lock(ctx context.Context, caller *tenants.Caller, name string) (unlock func(), err error) {
	return d.ladder.cluster.Lock(ctx, caller.Owner()+" "+name)
}
