package lease

import (
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rung/rung/api"
	"github.com/rung/rung/store/redistest"
	"github.com/rung/rung/tiers/tiertest"
	"github.com/rung/rung/warmpool"
)

var (
	python = warmpool.Kind{Tier: api.GVisor, Image: "default", Runtime: "python"}
	// Its name starts with the other's.
	pythonData = warmpool.Kind{Tier: api.GVisor, Image: "default", Runtime: "python-data"}
)

func publish(t *testing.T, o *Owner, stock map[warmpool.Kind]int) {
	t.Helper()
	o.Stock(stock)
	if err := o.Publish(t.Context()); err != nil {
		t.Fatal(err)
	}
}

// take returns the zero Lease if there is none.
func take(t *testing.T, client redis.Scripter, c Claim) Lease {
	t.Helper()
	got, err := c.Take(t.Context(), client)
	if err != nil && !errors.Is(err, ErrNone) {
		t.Error(err)
	}
	return got
}

func onA(kind warmpool.Kind) Claim { return NewClaim(kind, []string{"a"}, time.Hour) }

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(tiertest.Patience); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it never came to pass that " + what)
		}
	}
}

func TestAClaimIsSafeToRetryAndALeaseIsHonouredOnce(t *testing.T) {
	client := redistest.Start(t).Client()
	a, stock := NewOwner(client, "a", time.Hour), map[warmpool.Kind]int{python: 2, pythonData: 1}
	publish(t, a, stock)
	claim := NewClaim(python, []string{"absent", "a"}, time.Hour)
	first := take(t, client, claim)
	publish(t, a, stock)
	if again := take(t, client, claim); first.Owner != "a" || again != first {
		t.Errorf("one claim gave %v, and then %v", first, again)
	}
	second, third := take(t, client, onA(python)), take(t, client, onA(python))
	if second.ID == "" || second == first || third.ID != "" {
		t.Errorf("after %v, two sandboxes gave %v and %v", first, second, third)
	}
	if a.Redeem(pythonData, first.ID) || a.Redeem(python, "made up") || !a.Redeem(python, first.ID) || a.Redeem(python, first.ID) {
		t.Error("a lease is good once, for its own kind")
	}
}

func TestAnOwnerUsesItsUnclaimedSandboxesFirst(t *testing.T) {
	client := redistest.Start(t).Client()
	a := NewOwner(client, "a", time.Hour)
	publish(t, a, map[warmpool.Kind]int{python: 3})
	first, second := take(t, client, onA(python)), take(t, client, onA(python))
	publish(t, a, map[warmpool.Kind]int{python: 1})
	if take(t, client, onA(python)).ID != "" || a.Redeem(python, second.ID) || !a.Redeem(python, first.ID) {
		t.Error("the one sandbox that is left should be the first claimant's")
	}
}

func TestADeadOwnersLeasesExpire(t *testing.T) {
	client := redistest.Start(t).Client()
	publish(t, NewOwner(client, "a", 20*time.Millisecond), map[warmpool.Kind]int{python: 1})
	eventually(t, "its keys are gone", func() bool {
		n, err := client.Exists(t.Context(), keysOf("a")...).Result()
		return n == 0 && err == nil
	})
	if got := take(t, client, onA(python)); got.ID != "" {
		t.Errorf("claimed %v", got)
	}
}

func TestALeaseThatIsNotRedeemedIsVoidBeforeItsSandboxIsOfferedAgain(t *testing.T) {
	for name, hold := range map[string]time.Duration{"the claim lapses": time.Millisecond, "Redis comes back empty": time.Hour} {
		server := redistest.Start(t)
		client := server.Client()
		a := NewOwner(client, "a", time.Hour)
		publish(t, a, map[warmpool.Kind]int{python: 1})
		first := take(t, client, NewClaim(python, []string{"a"}, hold))
		if hold == time.Hour {
			server.Restart(false)
		}
		var second Lease
		eventually(t, "it is offered again", func() bool {
			if a.Publish(t.Context()) == nil {
				second = take(t, client, onA(python))
			}
			return second.ID != ""
		})
		if first.ID == "" || a.Redeem(python, first.ID) || !a.Redeem(python, second.ID) {
			t.Errorf("%s: of %v and %v, only the second should be good", name, first, second)
		}
	}
}

func TestClaimsRaceWithPublishing(t *testing.T) {
	const sandboxes = 200
	client := redistest.Start(t).Client()
	a := NewOwner(client, "a", time.Hour)
	publish(t, a, map[warmpool.Kind]int{python: sandboxes})
	claimed := make(chan string, 2*sandboxes)
	var wg sync.WaitGroup
	for i := range 2 * sandboxes {
		wg.Go(func() {
			if got := take(t, client, onA(python)); got.ID != "" {
				claimed <- got.ID
			}
		})
		if i%10 == 0 {
			publish(t, a, map[warmpool.Kind]int{python: sandboxes})
		}
	}
	wg.Wait()
	if close(claimed); len(claimed) != sandboxes {
		t.Errorf("%d sandboxes gave %d leases", sandboxes, len(claimed))
	}
	for id := range claimed {
		if !a.Redeem(python, id) {
			t.Fatalf("%s was given twice", id)
		}
	}
}
