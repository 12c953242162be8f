package ledger_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"reflect"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rung/rung/store/ledger"
	"github.com/rung/rung/store/ledger/ledgertest"
	"github.com/rung/rung/store/redistest"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t testing.TB, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

// claim leases one counter of one account, and leaves the age out of the answer.
func claim(t *testing.T, l ledger.Ledger, holder string, seq int64, ttl time.Duration, c ledger.Claim) ledger.Grant {
	t.Helper()
	if c.Counter = "n:1"; c.Life == 0 {
		c.Life = time.Hour
	}
	leased, err := l.Lease(t.Context(), ledger.Lease{Holder: holder, Seq: seq, TTL: ttl, Accounts: []ledger.Account{{Name: "acme", Claims: []ledger.Claim{c}}}})
	check(t, err)
	grant := leased.Grants[0][0]
	grant.Age = 0
	return grant
}

func TestSlicesStayWithinTheLimitWhateverIsRepeated(t *testing.T) {
	ledgertest.Each(t, func(t *testing.T, l ledger.Ledger) {
		for range 2 {
			equal(t, claim(t, l, "a", 1, time.Hour, ledger.Claim{Limit: 10, Used: 2, Want: 7}), ledger.Grant{Held: 7})
		}
		equal(t, claim(t, l, "b", 1, time.Hour, ledger.Claim{Limit: 10, Need: 4, Want: 7}), ledger.Grant{Held: 3, OthersUsed: 2, OthersHeld: 7})
		equal(t, claim(t, l, "a", 2, time.Hour, ledger.Claim{Limit: 10, Used: 2, Want: 2}), ledger.Grant{Held: 2, OthersHeld: 3, Recalled: true})
		// A copy of the first lease arrives late.
		equal(t, claim(t, l, "a", 1, time.Hour, ledger.Claim{Limit: 10, Used: 2, Want: 7}).Held, int64(2))
		equal(t, claim(t, l, "b", 2, time.Hour, ledger.Claim{Limit: 10, Want: 99}).Held, int64(8))
		// What is in use is a fact, even above a lowered limit.
		equal(t, claim(t, l, "a", 3, time.Hour, ledger.Claim{Limit: 1, Used: 2, Want: 5}).Held, int64(2))
		equal(t, claim(t, l, "c", 1, time.Hour, ledger.Claim{Limit: 1 << 50, Want: 1 << 50}).Held, int64(1<<50-10))
		equal(t, claim(t, l, "reader", 0, 0, ledger.Claim{}), ledger.Grant{OthersUsed: 2, OthersHeld: 1 << 50})
	})
}

func TestALapsedSliceLeavesWhatItKeepsUntilItsCounterEnds(t *testing.T) {
	ledgertest.Each(t, func(t *testing.T, l ledger.Ledger) {
		claim(t, l, "a", 1, time.Millisecond, ledger.Claim{Limit: 100, Used: 1, Want: 9, Keep: 4})
		claim(t, l, "b", 1, time.Millisecond, ledger.Claim{Limit: 100, Used: 5, Want: 9})
		claim(t, l, "c", 1, time.Hour, ledger.Claim{Limit: 100, Used: 5, Want: 9, Keep: 9, Life: time.Millisecond})
		ledgertest.Await(t, "only a's 4 are left", func() bool {
			return claim(t, l, "reader", 0, 0, ledger.Claim{}) == ledger.Grant{OthersUsed: 4, OthersHeld: 4}
		})
		for holder, known := range map[string]bool{"a": false, "c": true} {
			leased, err := l.Lease(t.Context(), ledger.Lease{Holder: holder})
			check(t, err)
			equal(t, [...]any{leased.Holders, leased.Known}, [...]any{1, known})
		}
	})
}

func TestAHolderThatIsShortRecallsTheOthers(t *testing.T) {
	ledgertest.Each(t, func(t *testing.T, l ledger.Ledger) {
		var heard atomic.Value
		var listening sync.WaitGroup
		ctx, stop := context.WithCancel(t.Context())
		listening.Go(func() {
			l.Recalls(ctx, func(holder, account, counter string) { heard.Store([...]string{holder, account, counter}) })
		})
		defer listening.Wait()
		defer stop()
		claim(t, l, "a", 1, time.Hour, ledger.Claim{Limit: 1, Want: 1})
		var seq int64
		ledgertest.Await(t, "the recall is heard", func() bool {
			seq++
			claim(t, l, "b", seq, time.Hour, ledger.Claim{Limit: 1, Need: 1, Want: 1})
			return heard.Load() == [...]string{"b", "acme", "n:1"}
		})
	})
}

func TestManyAccountsAreAnsweredInOrder(t *testing.T) {
	ledgertest.Each(t, func(t *testing.T, l ledger.Ledger) {
		lease := ledger.Lease{Holder: "a", Seq: 1, TTL: time.Hour}
		for i := range int64(250) {
			lease.Accounts = append(lease.Accounts, ledger.Account{Name: fmt.Sprint("t", i), Claims: []ledger.Claim{
				{Counter: "x", Limit: i, Want: 999, Life: time.Hour}, {Counter: "y", Limit: 999, Want: 2 * i, Life: time.Hour},
			}})
		}
		leased, err := l.Lease(t.Context(), lease)
		check(t, err)
		equal(t, [...]any{len(leased.Grants), leased.Known}, [...]any{250, false})
		for i, grants := range leased.Grants {
			equal(t, grants, []ledger.Grant{{Held: int64(i)}, {Held: int64(2 * i)}})
		}
	})
}

func TestBothBackEndsGrantAlike(t *testing.T) {
	t.Parallel()
	bolt, redis := ledgertest.Bolt(t), ledger.NewRedis(redistest.Start(t).Client())
	random := rand.New(rand.NewPCG(1, 2))
	for i := range int64(1000) {
		c := ledger.Claim{Limit: random.Int64N(30), Used: random.Int64N(5), Keep: random.Int64N(9)}
		c.Need = c.Used + random.Int64N(3)
		c.Want = c.Need + random.Int64N(9)
		holder, seq, ttl := fmt.Sprint("h", random.IntN(4)), i-random.Int64N(8), time.Duration(min(random.IntN(4), 1))*time.Hour
		equal(t, claim(t, redis, holder, seq, ttl, c), claim(t, bolt, holder, seq, ttl, c))
	}
}
