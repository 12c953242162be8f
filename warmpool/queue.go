// Package warmpool keeps sandboxes ready, and queues the runs that wait for one.
package warmpool

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rung/rung/api"
)

// Queue hands out a rung's slots. When all are taken runs wait, and a freed
// slot goes to the waiting tenant that holds the fewest, in turn among equals.
type Queue struct {
	tier                 api.Tier
	slots, spares, depth int

	mu      sync.Mutex
	busy    int
	queued  int
	held    map[string]int
	waiting []*line
}

// line is one tenant's waiting runs, oldest first. It is never empty.
type line struct {
	tenant  string
	waiters []chan error
}

// NewQueue makes a queue in which slots runs go at once and depth more wait.
func NewQueue(tier api.Tier, slots, depth int) *Queue {
	return &Queue{tier: tier, slots: slots, depth: depth, held: map[string]int{}}
}

// WithSpares adds n slots that only a tenant that holds none may take, and only
// while another holds several. So it needn't wait for that one's runs to end.
// Call it before the queue is used.
func (q *Queue) WithSpares(n int) *Queue {
	q.spares = n
	return q
}

// Enter takes a slot, waiting at most patience. After a nil error the caller must Leave.
func (q *Queue) Enter(ctx context.Context, tenant string, patience time.Duration) error {
	q.mu.Lock()
	if q.admitsLocked(tenant) {
		q.takeLocked(tenant)
		q.mu.Unlock()
		return nil
	}
	turn := make(chan error, 1)
	q.joinLocked(tenant, turn)
	q.mu.Unlock()

	timer := time.NewTimer(patience)
	defer timer.Stop()
	var err error
	select {
	case err = <-turn:
		return err
	case <-ctx.Done():
		err = ctx.Err()
	case <-timer.C:
		err = Overloaded(q.tier, "had no room within limits.queue_timeout_ms")
	}
	q.mu.Lock()
	withdrawn := q.removeLocked(tenant, turn)
	q.mu.Unlock()
	if !withdrawn && <-turn == nil {
		q.Leave(tenant)
	}
	return err
}

// Leave frees a slot.
func (q *Queue) Leave(tenant string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.busy--
	if q.held[tenant]--; q.held[tenant] == 0 {
		delete(q.held, tenant)
	}
	if len(q.waiting) == 0 {
		return
	}
	next := slices.MinFunc(q.waiting, func(a, b *line) int { return q.held[a.tenant] - q.held[b.tenant] })
	if !q.admitsLocked(next.tenant) {
		return
	}
	turn := next.waiters[0]
	i := q.indexLocked(next.tenant)
	q.waiting = append(slices.Delete(q.waiting, i, i+1), next)
	q.removeLocked(next.tenant, turn)
	q.takeLocked(next.tenant)
	turn <- nil
}

// Load counts the runs that hold a slot, and those that wait.
func (q *Queue) Load() (busy, queued int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.busy, q.queued
}

// Overloaded is the refusal of a full rung. what completes "the rung …".
func Overloaded(tier api.Tier, what string) *api.Error {
	err := api.Errorf(api.CodeOverloaded, "the %s rung %s; try again shortly", tier, what)
	err.RetryAfter = time.Second
	return err
}

func (q *Queue) admitsLocked(tenant string) bool {
	someHoldSeveral := q.busy > len(q.held)
	return q.busy < q.slots || q.busy < q.slots+q.spares && q.held[tenant] == 0 && someHoldSeveral
}

func (q *Queue) takeLocked(tenant string) {
	q.busy++
	q.held[tenant]++
}

// joinLocked adds a waiter. A full queue then refuses the newest run of the
// longest line, so that one tenant can't shut the others out.
func (q *Queue) joinLocked(tenant string, turn chan error) {
	i := q.indexLocked(tenant)
	if i < 0 {
		i = len(q.waiting)
		q.waiting = append(q.waiting, &line{tenant: tenant})
	}
	longest := q.waiting[i]
	longest.waiters = append(longest.waiters, turn)
	if q.queued++; q.queued <= q.depth {
		return
	}
	for _, l := range q.waiting {
		if len(l.waiters) > len(longest.waiters) {
			longest = l
		}
	}
	refused := longest.waiters[len(longest.waiters)-1]
	q.removeLocked(longest.tenant, refused)
	refused <- Overloaded(q.tier, "is busy and its queue is full")
}

func (q *Queue) removeLocked(tenant string, turn chan error) bool {
	i := q.indexLocked(tenant)
	if i < 0 {
		return false
	}
	l := q.waiting[i]
	at := slices.Index(l.waiters, turn)
	if at < 0 {
		return false
	}
	q.queued--
	if l.waiters = slices.Delete(l.waiters, at, at+1); len(l.waiters) == 0 {
		q.waiting = slices.Delete(q.waiting, i, i+1)
	}
	return true
}

func (q *Queue) indexLocked(tenant string) int {
	return slices.IndexFunc(q.waiting, func(l *line) bool { return l.tenant == tenant })
}
