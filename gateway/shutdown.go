package gateway

import (
	"context"
	"sync"
	"time"
)

// farewell is how long the replies of cancelled runs get to reach their callers.
const farewell = 10 * time.Second

// Shutdown refuses new work and waits for the requests in flight, while
// /readyz answers 503. If ctx ends first it cancels the runs that are left,
// sends their replies, and returns ctx's error.
func (s *Server) Shutdown(ctx context.Context) error {
	defer s.kill()
	s.drain()
	err := s.requests.close(ctx)
	s.stopWork()

	// Idle connections are now closing by themselves, and the rest after their replies.
	replies, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(farewell, giveUp) })()
	if s.conns.Acquire(replies, maxConns) != nil {
		return ctx.Err()
	}
	s.conns.Release(maxConns)
	return err
}

// gate counts the requests in flight, until it is closed to new ones.
type gate struct {
	mu     sync.Mutex
	inside int
	// empty is made by close, and closed when the last request leaves.
	empty chan struct{}
}

// enter reports whether the gate is open. If so, the caller must leave.
func (g *gate) enter() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.empty != nil {
		return false
	}
	g.inside++
	return true
}

// stay is for a request that is inside, and must then leave once more.
func (g *gate) stay() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.inside++
}

func (g *gate) leave() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.inside--; g.inside == 0 && g.empty != nil {
		close(g.empty)
	}
}

func (g *gate) closed() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.empty != nil
}

// close waits until all have left, or ctx ends.
func (g *gate) close(ctx context.Context) error {
	g.mu.Lock()
	if g.empty == nil {
		g.empty = make(chan struct{})
		if g.inside == 0 {
			close(g.empty)
		}
	}
	empty, inside := g.empty, g.inside
	g.mu.Unlock()
	if inside == 0 {
		return nil
	}
	select {
	case <-empty:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
