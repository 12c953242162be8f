package wasm

import (
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// balanceLocked gives spares to the runs entitled to them, and starts workers
// for those that remain, then for the reserve.
func (p *pool) balanceLocked() {
	if p.closed {
		return
	}
	var wanted []string
	for _, w := range slices.Clone(p.waiters) {
		if !w.entitled {
			continue
		}
		if proc := p.popSpareLocked(w.group.key.engine); proc != nil {
			proc.group = w.group
			w.group.workers++
			p.deliverLocked(w, delivery{process: proc})
		} else {
			wanted = append(wanted, w.group.key.engine)
		}
	}
	for engine, reserve := range p.reserve {
		wanted = append(wanted, slices.Repeat([]string{engine}, max(0, reserve-len(p.spares[engine])))...)
	}

	starting, counted := 0, map[string]int{}
	for _, n := range p.starting {
		starting += n
	}
	for _, engine := range wanted {
		if counted[engine]++; counted[engine] <= p.starting[engine] {
			continue
		}
		if starting >= runtime.GOMAXPROCS(0) || len(p.all)+starting >= p.max && !p.evictLocked() {
			return
		}
		starting++
		p.starting[engine]++
		era := p.eras[engine]
		p.tasks.Go(func() { p.addSpare(engine, era) })
	}
}

func (p *pool) popSpareLocked(engine string) *process {
	for len(p.spares[engine]) > 0 {
		proc := p.spares[engine][0]
		if p.spares[engine] = p.spares[engine][1:]; proc.alive() {
			return proc
		}
		p.retireLocked(proc)
	}
	return nil
}

// fill starts the first spare of each engine, and waits for them.
func (p *pool) fill(start func(engine string) (*process, error)) error {
	var all errgroup.Group
	for engine := range p.reserve {
		all.Go(func() error {
			proc, err := start(engine)
			if err == nil {
				p.mu.Lock()
				defer p.mu.Unlock()
				p.keepLocked(proc)
			}
			return err
		})
	}
	return all.Wait()
}

func (p *pool) keepLocked(proc *process) {
	proc.born, proc.since = time.Now(), time.Now()
	p.all[proc] = true
	p.spares[proc.engine] = append(p.spares[proc.engine], proc)
	p.tasks.Go(func() { p.bury(proc) })
}

// bury forgets a worker that dies while no run has it. The next run or tending replaces it, so one that always dies makes no busy loop.
func (p *pool) bury(proc *process) {
	<-proc.exited
	p.mu.Lock()
	defer p.mu.Unlock()
	if proc.group == nil || slices.Contains(proc.group.idle, proc) {
		p.retireLocked(proc)
	}
}

// supersede keeps a new worker as a spare, and retires the others of its engine, the busy ones when they come free.
func (p *pool) supersede(newer *process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.eras[newer.engine]++
	for proc := range p.all {
		proc.superseded = proc.superseded || proc.engine == newer.engine
	}
	for _, proc := range slices.Concat(p.unneededLocked(), p.spares[newer.engine]) {
		if proc.superseded {
			p.retireLocked(proc)
		}
	}
	p.keepLocked(newer)
	if p.closed {
		p.retireLocked(newer)
	}
	p.balanceLocked()
}

// addSpare starts a worker. If that fails so do the runs that wait for it, and
// the next run tries again. One that was superseded as it started is dropped.
func (p *pool) addSpare(engine string, era int) {
	proc, err := p.start(engine)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.starting[engine]--
	if err != nil {
		for _, w := range slices.Clone(p.waiters) {
			if w.group.key.engine == engine && w.group.workers == 0 {
				p.deliverLocked(w, delivery{err: err})
			}
		}
		return
	}
	p.keepLocked(proc)
	if p.closed || era != p.eras[engine] {
		p.retireLocked(proc)
	}
	p.balanceLocked()
}

// unneededLocked lists the idle workers, and the spares beyond the reserve.
func (p *pool) unneededLocked() (list []*process) {
	for _, g := range p.groups {
		list = append(list, g.idle...)
	}
	for engine, spares := range p.spares {
		list = append(list, spares[min(p.reserve[engine], len(spares)):]...)
	}
	return list
}

// evictLocked retires the worker that has been unneeded the longest, if there is one.
func (p *pool) evictLocked() bool {
	list := p.unneededLocked()
	if len(list) > 0 {
		p.retireLocked(slices.MinFunc(list, func(a, b *process) int { return a.since.Compare(b.since) }))
	}
	return len(list) > 0
}

// tend retires the workers that have been unneeded since before a time, and refills the reserve.
func (p *pool) tend(before time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, proc := range p.unneededLocked() {
		if proc.since.Before(before) {
			p.retireLocked(proc)
		}
	}
	p.balanceLocked()
}
