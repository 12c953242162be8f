package wasm

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/warmpool"
)

const (
	// stall is how long a group's workers may all stay busy before it gets one
	// more than there are cores. Short runs share a few, and never wait behind a long one.
	stall = 10 * time.Millisecond
	// idleTimeout retires a worker that no run has used.
	idleTimeout = 2 * time.Minute
)

var errClosed = api.Errorf(api.CodeTierUnavailable, "the wasm rung is shutting down")

// groupKey says which runs may share a worker: one tenant's, on one engine or one module.
type groupKey struct {
	tenant, engine string
	module         [32]byte
}

// group counts the workers of a key, and the runs that wait for one. It is dropped when there are none.
type group struct {
	key              groupKey
	workers, waiters int
	idle             []*process
	// progress is when one of its workers last came free.
	progress time.Time
}

type waiter struct {
	group *group
	// entitled is true once it may take a spare, not just wait for its group's own.
	entitled bool
	got      chan delivery
}

type delivery struct {
	process *process
	err     error
}

// pool keeps the worker processes. A spare has run nothing; once given to a group, it serves no other.
type pool struct {
	start func(engine string) (*process, error)
	max   int
	// reserve is how many spares to keep of each engine.
	reserve map[string]int
	tasks   sync.WaitGroup

	mu       sync.Mutex
	closed   bool
	all      map[*process]bool
	groups   map[groupKey]*group
	spares   map[string][]*process
	starting map[string]int
	waiters  []*waiter
	// eras counts how often each engine's workers have been superseded.
	eras map[string]int
}

func newPool(max int, reserve map[string]int, start func(string) (*process, error)) *pool {
	return &pool{
		start: start, max: max, reserve: reserve, all: map[*process]bool{},
		groups: map[groupKey]*group{}, spares: map[string][]*process{}, starting: map[string]int{}, eras: map[string]int{},
	}
}

// take returns a worker for the key, and whether it was ready when asked for.
func (p *pool) take(ctx context.Context, key groupKey, deadline time.Time) (proc *process, warm bool, err error) {
	asked := time.Now()
	p.mu.Lock()
	if p.closed {
		p.mu.Unlock()
		return nil, false, errClosed
	}
	if proc := p.popIdleLocked(key); proc != nil {
		p.mu.Unlock()
		return proc, true, nil
	}
	g := p.groups[key]
	if g == nil {
		g = &group{key: key}
		p.groups[key] = g
	}
	w := &waiter{group: g, entitled: g.workers+g.waiters < runtime.GOMAXPROCS(0), got: make(chan delivery, 1)}
	g.waiters++
	p.waiters = append(p.waiters, w)
	p.balanceLocked()
	p.mu.Unlock()

	ticker := time.NewTicker(stall)
	defer ticker.Stop()
	for err == nil {
		select {
		case d := <-w.got:
			return d.process, d.err == nil && d.process.born.Before(asked), d.err
		case <-ctx.Done():
			err = ctx.Err()
		case now := <-ticker.C:
			if now.After(deadline) {
				err = warmpool.Overloaded(api.Wasm, "had no worker within limits.queue_timeout_ms")
			}
			p.mu.Lock()
			w.entitled = w.entitled || now.Sub(g.progress) >= stall
			p.balanceLocked()
			p.mu.Unlock()
		}
	}
	p.mu.Lock()
	p.deliverLocked(w, delivery{})
	p.mu.Unlock()
	if d := <-w.got; d.process != nil {
		p.put(d.process)
	}
	return nil, false, err
}

func (p *pool) popIdleLocked(key groupKey) *process {
	for g := p.groups[key]; g != nil && len(g.idle) > 0; {
		proc := g.idle[len(g.idle)-1]
		if g.idle = g.idle[:len(g.idle)-1]; proc.alive() {
			return proc
		}
		p.retireLocked(proc)
	}
	return nil
}

// put takes back a worker, which is dropped if it has died or been superseded.
func (p *pool) put(proc *process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	g := proc.group
	g.progress, proc.since = time.Now(), time.Now()
	i := slices.IndexFunc(p.waiters, func(w *waiter) bool { return w.group == g })
	switch {
	case !proc.alive() || proc.superseded || p.closed:
		p.retireLocked(proc)
		p.balanceLocked()
	case i >= 0:
		p.deliverLocked(p.waiters[i], delivery{process: proc})
	default:
		g.idle = append(g.idle, proc)
	}
}

// deliverLocked ends a wait, unless it has ended.
func (p *pool) deliverLocked(w *waiter, d delivery) {
	if i := slices.Index(p.waiters, w); i >= 0 {
		p.waiters = slices.Delete(p.waiters, i, i+1)
		w.group.waiters--
		p.dropIfEmptyLocked(w.group)
		w.got <- d
	}
}

func (p *pool) dropIfEmptyLocked(g *group) {
	if g.workers+g.waiters == 0 {
		delete(p.groups, g.key)
	}
}

// retireLocked forgets a worker, and kills it in the background.
func (p *pool) retireLocked(proc *process) {
	if !p.all[proc] {
		return
	}
	delete(p.all, proc)
	same := func(other *process) bool { return other == proc }
	if g := proc.group; g != nil {
		g.idle = slices.DeleteFunc(g.idle, same)
		g.workers--
		p.dropIfEmptyLocked(g)
	} else {
		p.spares[proc.engine] = slices.DeleteFunc(p.spares[proc.engine], same)
	}
	p.tasks.Go(proc.kill)
}

// ready counts the workers that could take a run now.
func (p *pool) ready() (n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, g := range p.groups {
		n += len(g.idle)
	}
	for _, spares := range p.spares {
		n += len(spares)
	}
	return n
}

func (p *pool) close() {
	p.mu.Lock()
	p.closed = true
	for len(p.waiters) > 0 {
		p.deliverLocked(p.waiters[0], delivery{err: errClosed})
	}
	for proc := range p.all {
		p.retireLocked(proc)
	}
	p.mu.Unlock()
	p.tasks.Wait()
}
