package dispatch

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/session"
	"github.com/rung/rung/tenants"
)

// call is the part of the node that takes a request: it counts the errand, has it done, and records it.
func (d *Dispatcher) call(ctx context.Context, c Call, e *errand) (result, error) {
	began := time.Now()
	e.ID, e.KeyID, e.Session, e.User, e.Pin = c.ID, c.Caller.Key.ID, c.Session, c.User, c.Pin
	return bound(ctx, c.Caller, e, func(ctx context.Context) (result, error) {
		if d.meter != nil {
			rate, err := d.meter.Count(ctx, c.Caller, e.Op.computes())
			if c.RateLimit != nil {
				*c.RateLimit = rate
			}
			if err != nil {
				return result{}, err
			}
		}
		switch e.Op {
		case opCreate:
			return d.create(ctx, c.Caller, e)
		case opList:
			return d.gather(ctx, c.Caller, e)
		}
		return d.deliver(ctx, c.Caller, e)
	}, func(end ending) { d.recordCall(c, e, began, end) })
}

// deliver has an errand done where its session is. A nil caller is the admin.
func (d *Dispatcher) deliver(ctx context.Context, caller *tenants.Caller, e *errand) (result, error) {
	home, ok := homeOf(caller, e.Session)
	if !ok {
		return result{}, noSession(e.Session)
	}
	if err := e.cleanPaths(); err != nil {
		return result{}, err
	}
	if home == d.ladder.offer.Home {
		return d.perform(ctx, caller, e)
	}
	return d.forward(ctx, e, d.toHome(home))
}

func homeOf(caller *tenants.Caller, id string) (home string, ok bool) {
	if caller == nil {
		return session.HomeOfAny(id)
	}
	return session.HomeOf(id, caller.Owner())
}

// gather asks every node that holds sessions for its list.
func (d *Dispatcher) gather(ctx context.Context, caller *tenants.Caller, e *errand) (result, error) {
	d.ladder.cluster.Refresh(ctx)
	homes := map[string]string{}
	for _, p := range d.ladder.cluster.Peers() {
		if home := p.Offer().Home; home != "" && home != d.ladder.offer.Home {
			homes[home] = p.Name()
		}
	}
	all := d.list(caller, e.User)
	var mu sync.Mutex
	var calls sync.WaitGroup
	for home, node := range homes {
		calls.Go(func() {
			got, err := d.forward(ctx, e, d.toHome(home))
			mu.Lock()
			defer mu.Unlock()
			if err != nil || got.List == nil {
				all.Unreachable = append(all.Unreachable, node)
			} else {
				all.Sessions = append(all.Sessions, got.List.Sessions...)
			}
		})
	}
	calls.Wait()
	if err := ctx.Err(); err != nil {
		return result{}, err
	}
	slices.Sort(all.Unreachable)
	slices.SortStableFunc(all.Sessions, func(a, b api.Session) int {
		return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.Route.Node, b.Route.Node))
	})
	return result{List: all}, nil
}
