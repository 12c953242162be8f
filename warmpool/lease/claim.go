// Package lease shares out warm sandboxes between nodes, through Redis. A lease
// is the right to one sandbox of a kind. Redis gives each to one claimant, and
// its owner has the last word: it honours each once.
package lease

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rung/rung/warmpool"
)

var (
	//go:embed claim.lua
	claimSource string
	claimScript = redis.NewScript(claimSource)
)

// ErrNone is Take's answer when no owner has a lease to give.
var ErrNone = errors.New("no warm sandbox is on offer")

// Lease is a claimed sandbox.
type Lease struct {
	Owner string
	// ID is never used for another lease.
	ID string
}

// Claim asks for one sandbox.
type Claim struct {
	token  string
	kind   warmpool.Kind
	owners []string
	hold   time.Duration
}

// NewClaim makes a claim on the first of the owners that offers the kind. A
// lease that isn't redeemed within hold is void, and its sandbox is offered anew.
func NewClaim(kind warmpool.Kind, owners []string, hold time.Duration) Claim {
	return Claim{token: rand.Text(), kind: kind, owners: owners, hold: hold}
}

// Take makes the claim, atomically. Within the hold, doing so again gives the same lease.
func (c Claim) Take(ctx context.Context, client redis.Scripter) (Lease, error) {
	keys := []string{"rung:lease:claim:" + c.token}
	for _, owner := range c.owners {
		keys = append(keys, keysOf(owner)...)
	}
	result, err := claimScript.Run(ctx, client, keys, c.kind.String(), c.hold.Milliseconds()).Text()
	if errors.Is(err, redis.Nil) {
		return Lease{}, ErrNone
	} else if err != nil {
		return Lease{}, fmt.Errorf("claiming a lease: %w", err)
	}
	index, id, _ := strings.Cut(result, " ")
	i, err := strconv.Atoi(index)
	if err != nil || i < 0 || i >= len(c.owners) {
		return Lease{}, fmt.Errorf("claiming a lease: Redis answered %.80q", result)
	}
	return Lease{Owner: c.owners[i], ID: id}, nil
}

func keysOf(owner string) []string {
	return []string{"rung:lease:offered:" + owner, "rung:lease:claimed:" + owner}
}
