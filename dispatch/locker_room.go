package dispatch

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/rung/rung/api"
)

const (
	// inputBudget bounds the bytes of kept files that a node's runs hold in memory at once.
	inputBudget = 512 << 20
	// inputShare is one tenant's part of that. A run with more counts as this much.
	inputShare = inputBudget / 4 * 3
)

// inputRoom shares out inputBudget. A tenant's runs wait for its own share first, and so stand in no other's way.
type inputRoom struct {
	all *semaphore.Weighted
	// shares holds a *semaphore.Weighted for each owner.
	shares sync.Map
}

func newInputRoom() *inputRoom { return &inputRoom{all: semaphore.NewWeighted(inputBudget)} }

func (r *inputRoom) hold(ctx context.Context, owner string, size int64, patience time.Duration) (release func(), _ error) {
	size = min(size, inputShare)
	stored, _ := r.shares.LoadOrStore(owner, semaphore.NewWeighted(inputShare))
	share := stored.(*semaphore.Weighted)
	patient, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	take := func(s *semaphore.Weighted) bool { return s.TryAcquire(size) || s.Acquire(patient, size) == nil }
	if take(share) {
		if take(r.all) {
			return func() {
				r.all.Release(size)
				share.Release(size)
			}, nil
		}
		share.Release(size)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	full := api.Errorf(api.CodeOverloaded, "the node is busy with other runs' files; try again shortly")
	full.RetryAfter = time.Second
	return nil, full
}
