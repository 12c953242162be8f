package warmpool

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rung/rung/api"
)

// lineUp holds a one-slot queue, adds a waiter for each letter, then lets them
// all through. A refused waiter's letter is reported in upper case.
func lineUp(t *testing.T, depth int, tenants string) (order string) {
	synctest.Test(t, func(t *testing.T) {
		q := NewQueue(api.Wasm, 1, depth)
		if err := q.Enter(t.Context(), "holder", time.Hour); err != nil {
			t.Fatal(err)
		}
		ended := make(chan string, len(tenants))
		for _, tenant := range strings.Split(tenants, "") {
			go func() {
				if err := q.Enter(t.Context(), tenant, time.Hour); api.CodeOf(err) == api.CodeOverloaded {
					ended <- strings.ToUpper(tenant)
					return
				}
				ended <- tenant
				q.Leave(tenant)
			}()
			synctest.Wait()
		}
		q.Leave("holder")
		for range tenants {
			order += <-ended
		}
	})
	return order
}

func TestTenantsTakeTurns(t *testing.T) {
	if got := lineUp(t, 10, "aaaabcb"); got != "abcabaa" {
		t.Errorf("served %s", got)
	}
}

func TestAFullQueueRefusesItsHeaviestUser(t *testing.T) {
	if got := lineUp(t, 3, "aaaab"); got != "AAaba" {
		t.Errorf("served %s", got)
	}
}

func TestAWaiterThatGivesUpHoldsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := NewQueue(api.Wasm, 1, 5)
		if err := q.Enter(t.Context(), "a", time.Second); err != nil {
			t.Fatal(err)
		}
		if err := q.Enter(t.Context(), "b", time.Second); api.CodeOf(err) != api.CodeOverloaded {
			t.Errorf("out of patience: %v", err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := q.Enter(ctx, "b", time.Hour); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("cancelled: %v", err)
		}
		q.Leave("a")
		if busy, queued := q.Load(); busy != 0 || queued != 0 {
			t.Errorf("%d busy, %d queued", busy, queued)
		}
	})
}
