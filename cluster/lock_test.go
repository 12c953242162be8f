package cluster

import (
	"context"
	"errors"
	"testing"

	"github.com/rung/rung/store/redistest"
)

func TestALockHasOneHolderAmongTheNodes(t *testing.T) {
	server := redistest.Start(t)
	a, b := join(t, server, "a"), join(t, server, "b")
	take := func(ctx context.Context, n *node, name string) func() {
		t.Helper()
		unlock, err := n.Lock(ctx, name)
		if err != nil {
			t.Fatalf("%s is held: %v", name, err)
		}
		return unlock
	}
	// With this, a node looks once and doesn't wait.
	hasty, cancel := context.WithCancel(t.Context())
	cancel()

	unlock := take(hasty, a, "one")
	for _, n := range []*node{a, b} {
		if _, err := n.Lock(hasty, "one"); !errors.Is(err, context.Canceled) {
			t.Errorf("a lock that is held gave %v", err)
		}
	}
	take(hasty, b, "two")()
	client := server.Client()
	if keys := client.Keys(t.Context(), "rung:locks:*").Val(); len(keys) != 1 || client.PTTL(t.Context(), keys[0]).Val() <= 0 {
		t.Errorf("want one lock, which would expire; got %q", keys)
	}
	unlock()
	unlock = take(hasty, b, "one")

	server.Kill()
	take(t.Context(), a, "one")()
	unlock()
}
