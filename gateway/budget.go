package gateway

import (
	"sync"

	"github.com/rung/rung/api"
)

const (
	// bodiesAtOnce bodies of the largest size make up the budget.
	bodiesAtOnce = 4
	// freeBytes of each request are outside the budget, so that uploads can't
	// starve small runs. maxConns bounds their sum.
	freeBytes = 32 << 10
)

var errBodiesFull = api.Errorf(api.CodeOverloaded, "the server holds all the large request bodies that it has room for; try again shortly")

// budget bounds the bytes of all bodies, each from its arrival to its reply.
// One tenant may hold three quarters of it. Nobody waits for room, as two
// bodies that are growing could wait for each other.
type budget struct {
	limit int64

	mu       sync.Mutex
	total    int64
	byTenant map[string]int64
}

func newBudget(limit int64) *budget { return &budget{limit: limit, byTenant: map[string]int64{}} }

// take adds n bytes to what the request holds until it gives them back.
func (b *budget) take(e *exchange, n int64) error {
	if e.held+n <= freeBytes {
		e.held += n
		return nil
	}
	charge := charged(e.held+n) - charged(e.held)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.total+charge > b.limit || b.byTenant[e.tenant()]+charge > b.limit/4*3 {
		return errBodiesFull
	}
	e.held += n
	b.total += charge
	b.byTenant[e.tenant()] += charge
	return nil
}

func (b *budget) release(e *exchange) { b.giveBack(e, e.held) }

func (b *budget) giveBack(e *exchange, n int64) {
	charge := charged(e.held) - charged(e.held-n)
	if e.held -= n; charge == 0 {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.total -= charge
	if b.byTenant[e.tenant()] -= charge; b.byTenant[e.tenant()] == 0 {
		delete(b.byTenant, e.tenant())
	}
}

func charged(held int64) int64 { return max(held-freeBytes, 0) }
