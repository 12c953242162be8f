package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/rung/rung/api"
)

// clients is enough requests at once to keep every core busy.
var clients = 4 * runtime.NumCPU()

// Rung and its baseline take turns in short rounds, so that a change in the host's load falls on both.

func (b *bench) latency(ctx context.Context) error {
	s, err := b.serve(ctx, "wasm")
	if err != nil {
		return err
	}
	defer s.stop()
	var py, js, bare samples
	for round := range 1 + sized(b, 20, 2) {
		if round == 1 {
			py, js, bare = nil, nil, nil // The first round only warms up.
		}
		err := cmp.Or(
			py.take(250, s.summing(python, api.Wasm)), js.take(250, s.summing(javaScript, api.Wasm)),
			bare.take(15, func() error { return b.bare(ctx) }))
		if err != nil {
			return err
		}
	}
	py50, py99, js50, bare50 := py.percentile(50), py.percentile(99), js.percentile(50), bare.percentile(50)
	b.report.add(
		row{"Python print(1+1), p50", millis(py50), millis(bare50), "under 1 ms, and at most 1/30", py50 < time.Millisecond && 30*py50 <= bare50},
		row{"Python, p99, against the bare p50", millis(py99), millis(bare50), "at most 1/10", 10*py99 <= bare50},
		row{name: "The same, against the bare p99", got: millis(py99), baseline: millis(bare.percentile(99))},
		row{"JavaScript, p50", millis(js50), millis(bare50), "at most 1/40", 40*js50 <= bare50},
		row{name: "JavaScript, p99", got: millis(js.percentile(99)), baseline: millis(bare.percentile(99))},
	)
	b.report.note("%d runs of each language, one at a time, and %d bare Python processes", len(py), len(bare))
	return nil
}

func (b *bench) rate(ctx context.Context) error {
	s, err := b.serve(ctx, "wasm")
	if err != nil {
		return err
	}
	defer s.stop()
	wrapped, noWrap := b.bubblewrap(ctx)
	spell, processes := sized(b, 1200*time.Millisecond, 300*time.Millisecond), 2*runtime.NumCPU()
	var warmUp, py, bare, boxed throughput
	err = warmUp.during(ctx, spell, clients, s.summing(python, api.Wasm))
	for round := 0; round < sized(b, 5, 1) && err == nil; round++ {
		err = py.during(ctx, spell, clients, s.summing(python, api.Wasm))
		// The kernel takes namespaces down after their processes have ended, which shouldn't fall in Rung's turn.
		if noWrap == nil {
			err = errors.Join(err, boxed.during(ctx, spell, processes, wrapped.summing))
		}
		err = errors.Join(err, bare.during(ctx, spell, processes, func() error { return b.bare(ctx) }))
	}
	if err != nil {
		return err
	}
	b.report.add(row{"Python runs a second, all cores", perSecond(py.rate()), perSecond(bare.rate()), "at least 12x", py.rate() >= 12*bare.rate()})
	dots := []dot{{"Rung", perSecond(py.rate())}, {"A bare process", perSecond(bare.rate())}}
	if noWrap == nil {
		b.report.add(row{"The same, against bubblewrap and Python", perSecond(py.rate()), perSecond(boxed.rate()), "at least 30x", py.rate() >= 30*boxed.rate()})
		b.report.note("%d runs in %s", boxed.runs.Load(), wrapped.about)
		dots = append(dots, dot{wrapped.name, perSecond(boxed.rate())})
	}
	b.report.note("%d runs from %d connections, and %d bare processes, %d at a time", py.runs.Load(), clients, bare.runs.Load(), processes)
	b.chart.add("print(1+1), runs a second on all cores", dots...)
	return b.unlessSkipped(noWrap)
}

func (b *bench) memory(ctx context.Context) error {
	s, err := b.serve(ctx, "wasm")
	if err != nil {
		return err
	}
	defer s.stop()
	const readings = 20
	total := sized(b, 100_000, 2000)
	either := func() error { return s.run(s.key, sum([]language{python, javaScript}[serial.Load()%2]), api.Wasm) }
	var done throughput
	// Garbage collection moves single readings, so flatness compares the peaks of the two halves.
	var peaks [2]int64
	for i := range readings {
		if err := done.upTo(ctx, total*(i+1)/readings, clients, either); err != nil {
			return err
		}
		pss, err := s.pss()
		if err != nil {
			return err
		}
		peaks[2*i/readings] = max(peaks[2*i/readings], pss)
	}
	peak := max(peaks[0], peaks[1])
	b.report.add(
		row{name: "Gateway and one tenant's workers, peak PSS", got: mebibytes(peak), target: "at most 300 MiB", met: peak <= 300<<20},
		row{"Second half's peak, against the first's", mebibytes(peaks[1]), mebibytes(peaks[0]), "flat: at most 1.05x", 100*peaks[1] <= 105*peaks[0]},
	)
	b.report.note("%d runs of Python and JavaScript from %d connections, read %d times", done.runs.Load(), clients, readings)
	return nil
}

func (b *bench) tenants(ctx context.Context) error {
	s, err := b.serve(ctx, "wasm")
	if err != nil {
		return err
	}
	defer s.stop()
	keys, err := s.tenantKeys(ctx, sized(b, 200, 10))
	if err != nil {
		return err
	}
	// Requests leave on the clock, whether or not earlier ones have been answered.
	const gap = time.Second / 5
	n := len(keys) * 11 / 10
	times, faults := make(samples, n), make([]error, n)
	var bare samples
	var peak int64
	var pending sync.WaitGroup
	defer pending.Wait()
	start := time.Now()
	for i := range n {
		due := start.Add(time.Duration(i) * gap)
		if err := s.pause(ctx, time.Until(due)); err != nil {
			return err
		}
		pending.Go(func() {
			sent := time.Now()
			faults[i] = s.run(keys[i%len(keys)], sum(python), api.Wasm)
			times[i] = time.Since(sent)
		})
		if i%5 == 4 {
			time.Sleep(gap / 2)
			err := bare.take(1, func() error { return b.bare(ctx) })
			pss, pssErr := s.pss()
			if err = errors.Join(err, pssErr); err != nil {
				return err
			}
			peak = max(peak, pss)
		}
	}
	pending.Wait()
	faults = slices.DeleteFunc(faults, func(err error) bool { return err == nil })
	p95, bare50 := times.percentile(95), bare.percentile(50)
	b.report.add(
		row{name: fmt.Sprint(len(keys), " tenants in turn, peak PSS"), got: mebibytes(peak), target: "at most 2 GiB", met: peak <= 2<<30},
		row{name: "Errors", got: count(len(faults)), target: "none", met: len(faults) == 0},
		row{"p95, against the bare p50", millis(p95), millis(bare50), "at most 10x", p95 <= 10*bare50},
	)
	b.report.note("%d requests, 5 a second", n)
	return cmp.Or(faults...)
}

func (s *server) tenantKeys(ctx context.Context, n int) (keys []string, err error) {
	for i := range n {
		name := fmt.Sprint("tenant-", i)
		if _, err := s.admin.CreateTenant(ctx, api.TenantRequest{Name: name}); err != nil {
			return nil, err
		}
		key, err := s.admin.CreateKey(ctx, name, api.KeyRequest{})
		if err != nil {
			return nil, err
		}
		keys = append(keys, key.Key)
	}
	return keys, nil
}

func (b *bench) restart(ctx context.Context) error {
	s, err := b.serve(ctx, "wasm,gvisor,microvm")
	if err != nil {
		return err
	}
	defer s.stop()
	var times samples
	for range sized(b, 5, 1) {
		s.stop()
		err := times.take(1, func() error {
			if err := s.start(ctx); err != nil {
				return err
			}
			return s.run(s.key, sum(python), api.Wasm)
		})
		if err != nil {
			return err
		}
	}
	worst := slices.Max(times)
	b.report.add(row{name: "From exec to first answer, worst", got: millis(worst), target: "at most 2 s", met: worst <= 2*time.Second})
	b.report.note("%d restarts with a warm cache and every rung switched on; p50 %v", len(times), millis(times.percentile(50)))
	return nil
}
