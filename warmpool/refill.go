package warmpool

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// tend replaces sandboxes that died while idle, and shrinks the pool as demand fades.
func (p *Pool[K, S]) tend() {
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for {
		select {
		case <-p.ctx.Done():
			return
		case <-tick.C:
		}
		p.mu.Lock()
		for _, s := range p.shelves {
			p.buryLocked(s)
		}
		p.balanceLocked()
		p.mu.Unlock()
	}
}

func (p *Pool[K, S]) buryLocked(s *shelf[S]) {
	s.idle = slices.DeleteFunc(s.idle, func(sandbox S) bool {
		select {
		case <-sandbox.Dead():
			p.retireLocked(sandbox)
			return true
		default:
			return false
		}
	})
}

// balanceLocked starts sandboxes for the waiters, and moves each shelf towards its target.
func (p *Pool[K, S]) balanceLocked() {
	if p.ctx.Err() != nil {
		return
	}
	now := time.Now()
	kinds := slices.SortedFunc(maps.Keys(p.shelves), func(a, b K) int { return p.shelves[b].demand.at.Compare(p.shelves[a].demand.at) })
	p.allotLocked(kinds, now)
	refills, backlog := 0, false
	for _, kind := range kinds {
		s := p.shelves[kind]
		for s.starting < min(len(s.waiters), p.sizing.Starts) {
			p.launchLocked(kind, s)
		}
		refills += max(0, s.starting-len(s.waiters))
		backlog = backlog || s.starting < len(s.waiters)
		for len(s.idle) > s.target {
			p.retireLocked(s.idle[0])
			s.idle = slices.Delete(s.idle, 0, 1)
		}
		if s.wanted(now) == 0 && s.starting == 0 {
			delete(p.shelves, kind)
		}
	}
	// The emptiest shelf is refilled first. While starts are scarce, none slows its own waiters for that.
	kinds = slices.DeleteFunc(kinds, func(kind K) bool { return p.shelves[kind] == nil })
	for ; refills < p.sizing.Refills; refills++ {
		kinds = slices.DeleteFunc(kinds, func(kind K) bool {
			s := p.shelves[kind]
			return s.stock() >= s.target || backlog && len(s.waiters) > 0 || now.Before(s.retryAt)
		})
		if len(kinds) == 0 {
			return
		}
		kind := slices.MinFunc(kinds, func(a, b K) int { return p.shelves[a].stock() - p.shelves[b].stock() })
		p.launchLocked(kind, p.shelves[kind])
	}
}

// allotLocked shares out the budget one sandbox at a time, so that a kind in
// great demand can't take all of it. Those used last go first in each round.
func (p *Pool[K, S]) allotLocked(kinds []K, now time.Time) {
	for _, s := range p.shelves {
		s.target = 0
	}
	left := p.sizing.Budget
	for round := range p.sizing.PerKind {
		for _, kind := range kinds {
			// Until its cost is known, a kind gets only one.
			if s := p.shelves[kind]; round < s.wanted(now) && s.cost < left && (s.cost > 0 || round == 0) {
				s.target++
				left -= s.cost
			}
		}
	}
}

// wanted is one more than the recent burst, as a claim can come before the last is made good.
func (s *shelf[S]) wanted(now time.Time) int {
	if level := s.demand.level(now); level > 0 {
		return max(s.floor, level+1)
	}
	return s.floor
}

// stock counts the sandboxes, ready or starting, that nobody waits for.
func (s *shelf[S]) stock() int { return len(s.idle) + s.starting - len(s.waiters) }

// next removes the waiter whose turn it is: the oldest of the tenant that was served least lately.
func (s *shelf[S]) next() chan<- started[S] {
	w := slices.MinFunc(s.waiters, func(a, b waiter[S]) int { return s.served[a.tenant] - s.served[b.tenant] })
	s.turns++
	s.served[w.tenant] = s.turns
	if s.waiters = slices.DeleteFunc(s.waiters, func(other waiter[S]) bool { return other == w }); len(s.waiters) == 0 {
		clear(s.served)
	}
	return w.turn
}

func (p *Pool[K, S]) launchLocked(kind K, s *shelf[S]) {
	s.starting++
	p.work.Go(func() {
		began := time.Now()
		sandbox, err := p.start(p.ctx, kind)
		took := time.Since(began)
		p.mu.Lock()
		defer p.mu.Unlock()
		s.starting--
		if err != nil {
			s.retryAt = time.Now().Add(time.Second << min(s.failures, 6))
			s.failures++
		} else {
			p.live[sandbox] = true
			// A kind's first start may have waited for its snapshot to be made.
			if s.cost > 0 {
				p.pace = (3*cmp.Or(p.pace, took) + took) / 4
			}
			s.cost, s.failures, s.retryAt = max(sandbox.Cost(), 1), 0, time.Time{}
		}
		switch {
		case p.ctx.Err() != nil:
			p.retireLocked(sandbox)
		// A failure is passed on only if no other start is left for that waiter.
		case len(s.waiters) > 0 && (err == nil || s.starting < len(s.waiters)):
			s.next() <- started[S]{sandbox, err}
		case err == nil:
			s.idle = append(s.idle, sandbox)
		}
		p.balanceLocked()
	})
}
