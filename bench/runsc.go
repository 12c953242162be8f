package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gvisor"
)

const coldName = "Cold runsc run"

// cold is a new gVisor sandbox for each program, on Rung's own runsc and image.
type cold struct{ *gvisor.Cold }

// run hands over a program's one file, if it has one, through stdin. It fetches no file back, which Rung does.
func (c cold) run(ctx context.Context, p program) error {
	var stdin []byte
	for _, file := range p.files {
		stdin, p.code = []byte(file.Content), fmt.Sprintf("with open(%q, 'w') as f: f.write(open(0).read())\n%s", file.Path, p.code)
	}
	out, err := c.Run(ctx, stdin, "python3", "-I", "-c", p.code)
	if err == nil && string(out) != p.stdout {
		err = fmt.Errorf("runsc run should print %q, and gave %q", p.stdout, out)
	}
	return err
}

// runsc puts the gVisor rung beside gVisor with no pool and no snapshot.
func (b *bench) runsc(ctx context.Context) error {
	options, err := b.linuxOptions()
	if err != nil {
		return err
	}
	s, err := b.serve(ctx, "gvisor")
	if err != nil {
		return err
	}
	defer s.stop()
	status, err := s.ready(ctx, api.GVisor)
	if err != nil {
		return err
	}
	b.report.note("%s on both sides", status.Backend)
	var c cold
	if c.Cold, err = gvisor.NewCold(ctx, gvisor.Options{Options: options, Runsc: os.Getenv("RUNG_RUNSC")}); err != nil {
		return err
	}
	// The first run fills the page cache.
	if err := c.run(ctx, salesChart()); err != nil {
		return err
	}
	n := sized(b, 7, 1)
	warm, slow, err := paired(ctx, s, n, salesChart, func() error { return c.run(ctx, salesChart()) })
	if err != nil {
		return err
	}
	b.report.add(row{fmt.Sprint("CSV and chart, warm, p50 of ", n), millis(warm), millis(slow), "at most 1/10", 10*warm <= slow})
	b.chart.add("A chart from a CSV on gVisor, median", dot{"Rung", millis(warm)}, dot{coldName, millis(slow)})

	rung, baseline, err := b.sustained(ctx, s, c, salesChart, sized(b, 7*time.Second, time.Second))
	if err != nil {
		return err
	}
	b.report.add(row{"CSV and chart, sustained", perSecond(rung), perSecond(baseline), "at least 5x", rung >= 5*baseline})
	b.chart.add("A chart from a CSV on gVisor, sustained runs a second", dot{"Rung", perSecond(rung)}, dot{coldName, perSecond(baseline)})

	rung, baseline, err = b.sustained(ctx, s, c, func() program { return sum(python) }, sized(b, 4*time.Second, time.Second))
	if err != nil {
		return err
	}
	perTwoCores := rung * 2 / float64(runtime.NumCPU())
	b.report.add(
		row{"print(1+1), sustained", perSecond(rung), perSecond(baseline), "above 1x", rung > baseline},
		row{name: "The same, for each 2 cores", got: perSecond(perTwoCores), target: "aim: 10", met: perTwoCores >= 10},
	)
	return nil
}

// sustained gives both sides' runs a second on all cores, with nothing of Rung's owed to its pool.
func (b *bench) sustained(ctx context.Context, s *server, c cold, next func() program, spell time.Duration) (rung, baseline float64, err error) {
	workers := 2 * runtime.NumCPU()
	var pooled, unpooled throughput
	var drained int64
	run := func() error { return s.run(s.key, next(), api.GVisor) }
	for range sized(b, 2, 1) {
		var draining throughput
		// Refills go on while it drains, so it takes more runs than the pool held.
		full, err := s.status(ctx, api.GVisor)
		err = errors.Join(err, draining.upTo(ctx, sized(b, 3, 1)*full.Warm, workers, run))
		before, beforeErr := s.status(ctx, api.GVisor)
		err = errors.Join(err, beforeErr, pooled.during(ctx, spell, workers, run))
		after, afterErr := s.status(ctx, api.GVisor)
		// A sandbox that was made before the clock started doesn't count.
		pooled.runs.Add(-int64(max(0, before.Warm-after.Warm)))
		drained += draining.runs.Load()
		// A server that was refilling its pools would slow the baseline.
		err = errors.Join(err, afterErr, s.settle(ctx, api.GVisor), unpooled.during(ctx, spell, workers, func() error { return c.run(ctx, next()) }))
		if err != nil {
			return 0, 0, err
		}
	}
	b.report.note("%d runs, after %d that only drained the pool, and %d cold runs; %d at a time:", pooled.runs.Load(), drained, unpooled.runs.Load(), workers)
	return pooled.rate(), unpooled.rate(), nil
}
