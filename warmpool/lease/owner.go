package lease

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rung/rung/warmpool"
)

var (
	//go:embed publish.lua
	publishSource string
	publishScript = redis.NewScript(publishSource)
)

// Owner issues the leases on one node's sandboxes.
type Owner struct {
	client redis.Scripter
	name   string
	life   time.Duration

	mu sync.Mutex
	// issued are the valid leases, claimed or not, oldest first. Claims take the
	// oldest, so it is the newest that go when the node uses a sandbox itself.
	issued map[warmpool.Kind][]string
	serial uint64
	// known is true while Redis should have a record of this owner, and current
	// while it has all of issued.
	known, current bool
}

// NewOwner makes an Owner with a name that no other has. Its leases expire life after it last published.
func NewOwner(client redis.Scripter, name string, life time.Duration) *Owner {
	return &Owner{client: client, name: name, life: life, issued: map[warmpool.Kind][]string{}}
}

// Stock issues and voids leases until there is one for each sandbox. It reports whether there is news to Publish.
func (o *Owner) Stock(stock map[warmpool.Kind]int) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	for kind, ids := range o.issued {
		if len(ids) > stock[kind] {
			o.issued[kind], o.current = ids[:stock[kind]], false
		}
		if stock[kind] == 0 {
			delete(o.issued, kind)
		}
	}
	for kind, n := range stock {
		for len(o.issued[kind]) < n {
			o.issued[kind] = append(o.issued[kind], o.issueLocked(kind))
		}
	}
	return !o.current
}

// Publish offers the leases that aren't claimed, and renews their life. Calls must not overlap.
func (o *Owner) Publish(ctx context.Context) error {
	o.mu.Lock()
	args := []any{o.life.Milliseconds(), o.known}
	for _, ids := range o.issued {
		for _, id := range ids {
			args = append(args, id)
		}
	}
	o.known, o.current = true, true
	o.mu.Unlock()

	lapsed, err := publishScript.Run(ctx, o.client, keysOf(o.name), args...).StringSlice()
	switch {
	case errors.Is(err, redis.Nil):
		// Any of them may have been claimed, so none can be offered again.
		o.reissue(false, func(string) bool { return true })
		return o.Publish(ctx)
	case err != nil:
		return fmt.Errorf("publishing leases: %w", err)
	case len(lapsed) > 0:
		o.reissue(true, func(id string) bool { return slices.Contains(lapsed, id) })
	}
	return nil
}

// Redeem reports whether a lease is valid, and uses it up.
func (o *Owner) Redeem(kind warmpool.Kind, id string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	i := slices.Index(o.issued[kind], id)
	if i >= 0 {
		o.issued[kind], o.current = slices.Delete(o.issued[kind], i, i+1), false
	}
	return i >= 0
}

// reissue replaces the leases that are void.
func (o *Owner) reissue(known bool, void func(id string) bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.known = known
	for kind, ids := range o.issued {
		kept := slices.DeleteFunc(ids, void)
		for len(kept) < len(ids) {
			kept = append(kept, o.issueLocked(kind))
		}
		o.issued[kind] = kept
	}
}

func (o *Owner) issueLocked(kind warmpool.Kind) string {
	o.serial++
	o.current = false
	return fmt.Sprintf("%s %012x %s", kind, o.serial, rand.Text())
}
