package warmpool

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// ErrClosed is Take's answer once the pool is closed.
var ErrClosed = errors.New("the pool is closed")

// Sandbox is what a Pool holds.
type Sandbox interface {
	comparable
	// Dead is closed when the sandbox is of no more use.
	Dead() <-chan struct{}
	// Cost is the memory that it takes while idle, in bytes. It must be quick.
	Cost() int64
	// Destroy is called once, and never on a request's path.
	Destroy()
}

// Sizing bounds a Pool.
type Sizing struct {
	// Budget is the bytes that all idle sandboxes may take together.
	Budget int64
	// PerKind is the most idle sandboxes of one kind.
	PerKind int
	// Refills is how many may be starting at once with nobody waiting for them.
	Refills int
	// Starts is how many of one kind may be starting at once for those who wait.
	// More would finish no sooner, and would slow the starts of every other kind.
	Starts int
}

// Pool keeps sandboxes of several kinds ready, as many of each as recent
// demand calls for. Each is handed out once, and then destroyed.
type Pool[K comparable, S Sandbox] struct {
	sizing Sizing
	start  func(context.Context, K) (S, error)
	ctx    context.Context
	cancel context.CancelFunc
	work   sync.WaitGroup

	mu      sync.Mutex
	shelves map[K]*shelf[S]
	// live holds every sandbox that is idle or handed out.
	live map[S]bool
	// pace is a moving average of how long a start takes.
	pace time.Duration
}

// shelf is the state of one kind.
type shelf[S Sandbox] struct {
	demand   demand
	floor    int
	idle     []S
	starting int
	waiters  []waiter[S]
	// served has, for each tenant served since nobody last waited, the value of turns then.
	served map[string]int
	turns  int
	// cost is that of the last one started, and target what the budget allows.
	cost   int64
	target int
	// After failures, refills pause until retryAt. Waiters don't.
	failures int
	retryAt  time.Time
}

type waiter[S Sandbox] struct {
	tenant string
	turn   chan started[S]
}

type started[S Sandbox] struct {
	sandbox S
	err     error
}

// NewPool makes an empty pool that gets its sandboxes from start.
func NewPool[K comparable, S Sandbox](sizing Sizing, start func(context.Context, K) (S, error)) *Pool[K, S] {
	p := &Pool[K, S]{sizing: sizing, start: start, shelves: map[K]*shelf[S]{}, live: map[S]bool{}}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.work.Go(p.tend)
	return p
}

// Keep has n sandboxes of a kind kept ready even without demand, budget allowing.
func (p *Pool[K, S]) Keep(kind K, n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.shelfLocked(kind).floor = n
	p.balanceLocked()
}

// Take hands out a sandbox, and says whether it was ready. If none is, it
// waits for one to start, and tenants take turns. The caller must Retire it.
func (p *Pool[K, S]) Take(ctx context.Context, kind K, tenant string) (sandbox S, warm bool, err error) {
	p.mu.Lock()
	if p.ctx.Err() != nil {
		p.mu.Unlock()
		return sandbox, false, ErrClosed
	}
	s := p.shelfLocked(kind)
	s.demand.note(time.Now())
	if p.buryLocked(s); len(s.idle) > 0 {
		defer p.mu.Unlock()
		sandbox = s.idle[0]
		s.idle = slices.Delete(s.idle, 0, 1)
		p.balanceLocked()
		return sandbox, true, nil
	}
	if err := ctx.Err(); err != nil {
		defer p.mu.Unlock()
		p.balanceLocked()
		return sandbox, false, err
	}
	turn := make(chan started[S], 1)
	s.waiters = append(s.waiters, waiter[S]{tenant, turn})
	p.balanceLocked()
	p.mu.Unlock()

	select {
	case got := <-turn:
		return got.sandbox, false, got.err
	case <-ctx.Done():
		err = ctx.Err()
	case <-p.ctx.Done():
		err = ErrClosed
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.Index(s.waiters, waiter[S]{tenant, turn}); i >= 0 {
		s.waiters = slices.Delete(s.waiters, i, i+1)
	} else if got := <-turn; got.err == nil {
		p.retireLocked(got.sandbox)
	}
	return sandbox, false, err
}

// Retire destroys a sandbox in the background. Doing so again is harmless.
func (p *Pool[K, S]) Retire(sandbox S) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.retireLocked(sandbox)
}

// Warm counts the idle sandboxes.
func (p *Pool[K, S]) Warm() (n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.shelves {
		n += len(s.idle)
	}
	return n
}

// Idle counts the idle sandboxes of each kind that has any.
func (p *Pool[K, S]) Idle() map[K]int {
	p.mu.Lock()
	defer p.mu.Unlock()
	idle := map[K]int{}
	for kind, s := range p.shelves {
		if len(s.idle) > 0 {
			idle[kind] = len(s.idle)
		}
	}
	return idle
}

// RefillPerSecond is how many sandboxes the pool can start a second, judged by its latest starts.
func (p *Pool[K, S]) RefillPerSecond() float64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.pace == 0 {
		return 0
	}
	return hundredths(float64(p.sizing.Starts) / p.pace.Seconds())
}

// Close destroys every sandbox, those handed out too, and waits for that.
func (p *Pool[K, S]) Close() {
	p.mu.Lock()
	p.cancel()
	for sandbox := range p.live {
		p.retireLocked(sandbox)
	}
	for _, s := range p.shelves {
		s.idle = nil
	}
	p.mu.Unlock()
	p.work.Wait()
}

func (p *Pool[K, S]) shelfLocked(kind K) *shelf[S] {
	if p.shelves[kind] == nil {
		p.shelves[kind] = &shelf[S]{served: map[string]int{}}
	}
	return p.shelves[kind]
}

func (p *Pool[K, S]) retireLocked(sandbox S) {
	if p.live[sandbox] {
		delete(p.live, sandbox)
		p.work.Go(sandbox.Destroy)
	}
}
