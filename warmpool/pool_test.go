package warmpool

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

const startTime = 100 * time.Millisecond

type box struct {
	cost      int64
	dead      chan struct{}
	destroyed atomic.Int32
}

func (b *box) Dead() <-chan struct{} { return b.dead }
func (b *box) Cost() int64           { return b.cost }

func (b *box) Destroy() {
	time.Sleep(time.Second)
	b.destroyed.Add(1)
}

// yard is a pool whose kinds are their sandboxes' costs. It runs on a fake clock.
type yard struct {
	*Pool[int64, *box]
	broken atomic.Bool
	starts atomic.Int32

	mu   sync.Mutex
	made []*box
}

func (y *yard) boxes() []*box {
	y.mu.Lock()
	defer y.mu.Unlock()
	return y.made
}

var errBroken = errors.New("broken")

// inYard also checks that closing the pool destroys every sandbox exactly once.
func inYard(t *testing.T, budget int64, test func(*testing.T, *yard)) {
	synctest.Test(t, func(t *testing.T) {
		y := &yard{}
		y.Pool = NewPool(Sizing{Budget: budget, PerKind: 8, Refills: 1, Starts: 8}, func(_ context.Context, cost int64) (*box, error) {
			y.starts.Add(1)
			time.Sleep(startTime)
			if y.broken.Load() {
				return nil, errBroken
			}
			y.mu.Lock()
			defer y.mu.Unlock()
			y.made = append(y.made, &box{cost: cost, dead: make(chan struct{})})
			return y.made[len(y.made)-1], nil
		})
		test(t, y)
		y.Close()
		for i, b := range y.made {
			if n := b.destroyed.Load(); n != 1 {
				t.Errorf("sandbox %d was destroyed %d times", i, n)
			}
		}
	})
}

// burst claims n at once, and counts the warm ones after the pool has settled.
func (y *yard) burst(t *testing.T, kind int64, n int) int {
	var warm atomic.Int32
	var wg sync.WaitGroup
	for range n {
		wg.Go(func() {
			b, wasWarm, err := y.Take(t.Context(), kind, "acme")
			if err != nil {
				t.Error(err)
				return
			}
			if y.Retire(b); wasWarm {
				warm.Add(1)
			}
		})
	}
	wg.Wait()
	time.Sleep(5 * time.Second)
	return int(warm.Load())
}

func TestAPoolFollowsDemand(t *testing.T) {
	inYard(t, 1000, func(t *testing.T, y *yard) {
		y.Keep(10, 1)
		time.Sleep(time.Second)
		if first, second := y.burst(t, 10, 6), y.burst(t, 10, 6); first != 1 || second != 6 {
			t.Errorf("two bursts of 6 found %d and %d warm", first, second)
		}
		if y.burst(t, 10, 30); y.Warm() != 8 {
			t.Errorf("%d are idle, against a cap of 8", y.Warm())
		}
		if time.Sleep(4 * halfLife); y.Warm() != 3 {
			t.Errorf("%d are idle after four half-lives", y.Warm())
		}
		if time.Sleep(time.Hour); y.Warm() != 1 {
			t.Errorf("%d are idle after an hour", y.Warm())
		}
	})
}

func TestKindsShareTheBudget(t *testing.T) {
	inYard(t, 101, func(t *testing.T, y *yard) {
		if y.burst(t, 20, 8); y.Warm() != 5 {
			t.Errorf("alone, a kind of cost 20 keeps %d", y.Warm())
		}
		y.burst(t, 30, 8)
		if warm := y.burst(t, 30, 8); warm != 2 || y.Warm() != 4 {
			t.Errorf("the newcomer found %d warm, and %d are idle in all", warm, y.Warm())
		}
	})
}

func TestAKindAboveTheBudgetIsStartedOnlyOnDemand(t *testing.T) {
	inYard(t, 50, func(t *testing.T, y *yard) {
		y.burst(t, 60, 1)
		before := y.starts.Load()
		if time.Sleep(time.Minute); y.Warm() != 0 || y.starts.Load() != before {
			t.Errorf("%d are idle, and %d more were started", y.Warm(), y.starts.Load()-before)
		}
	})
}

func TestADeadSandboxIsNeverHandedOut(t *testing.T) {
	inYard(t, 100, func(t *testing.T, y *yard) {
		y.Keep(1, 1)
		time.Sleep(time.Second / 2)
		close(y.boxes()[0].dead)
		if time.Sleep(2 * time.Second); y.Warm() != 1 || len(y.boxes()) != 2 {
			t.Fatalf("unasked, it left %d idle of %d made", y.Warm(), len(y.boxes()))
		}
		close(y.boxes()[1].dead)
		if b, warm, err := y.Take(t.Context(), 1, "acme"); err != nil || warm || b == y.boxes()[1] {
			t.Errorf("got %v, warm %v, %v", b, warm, err)
		}
	})
}

func TestRetiringDoesNotWaitForTeardown(t *testing.T) {
	inYard(t, 0, func(t *testing.T, y *yard) {
		b, _, _ := y.Take(t.Context(), 1, "acme")
		y.Retire(b)
		if y.Retire(b); b.destroyed.Load() != 0 {
			t.Error("Retire waited")
		}
	})
}

func TestAWaiterThatGivesUpLeavesItsSandboxToTheNext(t *testing.T) {
	inYard(t, 100, func(t *testing.T, y *yard) {
		ctx, cancel := context.WithTimeout(t.Context(), startTime/2)
		defer cancel()
		if _, _, err := y.Take(ctx, 1, "acme"); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatal(err)
		}
		time.Sleep(startTime)
		if _, warm, err := y.Take(t.Context(), 1, "acme"); !warm || err != nil {
			t.Errorf("warm %v, %v", warm, err)
		}
	})
}

func TestFailuresReachWaitersAndSlowTheRefills(t *testing.T) {
	inYard(t, 100, func(t *testing.T, y *yard) {
		y.broken.Store(true)
		y.Keep(1, 1)
		if _, _, err := y.Take(t.Context(), 1, "acme"); !errors.Is(err, errBroken) {
			t.Errorf("a waiter got %v", err)
		}
		if time.Sleep(5 * time.Minute); y.starts.Load() > 12 {
			t.Errorf("%d starts in five minutes", y.starts.Load())
		}
		y.broken.Store(false)
		if time.Sleep(2 * time.Minute); y.Warm() == 0 {
			t.Error("the pool didn't recover")
		}
	})
}

func TestClosingEndsWaitersAndWhatWasHandedOut(t *testing.T) {
	inYard(t, 0, func(t *testing.T, y *yard) {
		held, _, _ := y.Take(t.Context(), 1, "acme")
		time.AfterFunc(startTime/2, y.Close)
		for range 2 {
			if _, _, err := y.Take(t.Context(), 1, "acme"); !errors.Is(err, ErrClosed) {
				t.Errorf("got %v", err)
			}
		}
		y.Retire(held)
	})
}
