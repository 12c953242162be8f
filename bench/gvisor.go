package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gvisor"
	"github.com/rung/rung/image"
	"github.com/rung/rung/internal/cachedir"
	"github.com/rung/rung/warmpool/linuxtier"
)

// linuxOptions finds what `rung setup` installed, for the baselines.
func (b *bench) linuxOptions() (linuxtier.Options, error) {
	cache, err := cachedir.Default()
	return linuxtier.Options{CacheDir: cache, StateDir: b.scratch, AgentPath: b.agent(), Images: image.Open(cache, b.scratch)}, err
}

func (b *bench) gvisor(ctx context.Context) error {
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
	b.report.note("%s; limits not enforced: %s", status.Backend, cmp.Or(strings.Join(status.Unenforced, ", "), "none"))
	// Memory comes first, while the pools hold one sandbox each: more would share pages, and look smaller.
	err = b.idleMemory(ctx, s)
	if why, ok := errors.AsType[skipped](err); ok {
		b.report.note("idle memory skipped: %s", why)
		err = nil
	}
	return errors.Join(err, b.warmPrint(ctx, s), b.warmChart(ctx, s), b.drained(ctx, s, options))
}

// idleMemory reads each idle sandbox, a child of the server with all below it.
// It learns which was which by running a program, and seeing which one ends.
func (b *bench) idleMemory(ctx context.Context, s *server) error {
	all, idle := processes(), map[int]int64{}
	for _, pid := range all[s.cmd.Process.Pid] {
		var err error
		if idle[pid], err = all.pss(pid); err != nil {
			return err
		}
	}
	for _, kind := range []struct {
		name string
		p    program
		most int64
	}{{"plain", sum(python), 40}, {"with the data stack", chart(), 120}} {
		if err := errors.Join(s.run(s.key, kind.p, api.GVisor), s.settle(ctx, api.GVisor)); err != nil {
			return err
		}
		var used []int64
		left := processes()[s.cmd.Process.Pid]
		for pid, pss := range idle {
			if !slices.Contains(left, pid) {
				used = append(used, pss)
				delete(idle, pid)
			}
		}
		if len(used) != 1 {
			return fmt.Errorf("one run should end one of the server's children, and ended %d", len(used))
		}
		b.report.add(row{
			name: "Idle sandbox's PSS, " + kind.name, got: mebibytes(used[0]),
			target: fmt.Sprint("at most ", kind.most, " MiB"), met: used[0] <= kind.most<<20,
		})
	}
	return nil
}

// paired times n programs on gVisor and bare, each pair after the pool has been refilled, so that neither competes with that.
func paired(ctx context.Context, s *server, n int, next func() program, bare func() error) (rung, baseline time.Duration, err error) {
	var runs, bares samples
	for range n {
		p := next()
		err := errors.Join(s.settle(ctx, api.GVisor), bares.take(1, bare), runs.take(1, func() error { return s.run(s.key, p, api.GVisor) }))
		if err != nil {
			return 0, 0, err
		}
	}
	return runs.percentile(50), bares.percentile(50), nil
}

func (b *bench) warmPrint(ctx context.Context, s *server) error {
	n := sized(b, 25, 3)
	rung, bare, err := paired(ctx, s, n, func() program { return sum(python) }, func() error { return b.bare(ctx) })
	if err == nil {
		b.report.add(row{fmt.Sprint("Warm print(1+1), p50 of ", n), millis(rung), millis(bare), "at most 1x", rung <= bare})
	}
	return err
}

func (b *bench) warmChart(ctx context.Context, s *server) error {
	files, err := b.unpackedImage(ctx)
	if err != nil {
		return err
	}
	// The first run fills the page cache and matplotlib's own.
	if err := files.run(ctx, chart()); err != nil {
		return err
	}
	n := sized(b, 9, 1)
	rung, bare, err := paired(ctx, s, n, chart, func() error { return files.run(ctx, chart()) })
	if err == nil {
		b.report.add(row{fmt.Sprint("CSV, groupby and PNG, p50 of ", n), millis(rung), millis(bare), "at most 1/3, on the same image", 3*rung <= bare})
	}
	return err
}

func (b *bench) drained(ctx context.Context, s *server, options linuxtier.Options) error {
	runsc, err := gvisor.NewCold(ctx, gvisor.Options{Options: options, Runsc: os.Getenv("RUNG_RUNSC")})
	if err != nil {
		return err
	}
	spell, workers := sized(b, 12*time.Second, 2*time.Second), 2*runtime.NumCPU()
	var draining, pooled, cold throughput
	// Refills go on while it drains, so it takes more runs than the pool held.
	status, err := s.status(ctx, api.GVisor)
	if err == nil {
		err = errors.Join(
			draining.upTo(ctx, 4*status.Warm, workers, s.summing(python, api.GVisor)),
			pooled.during(ctx, spell, workers, s.summing(python, api.GVisor)))
	}
	// A server that was refilling its pools would slow the baseline.
	s.stop()
	if err == nil {
		err = cold.during(ctx, spell, workers, func() error {
			p := sum(python)
			out, err := runsc.Run(ctx, nil, "python3", "-I", "-c", p.code)
			if err == nil && string(out) != p.stdout {
				err = fmt.Errorf("runsc run should print %q, and gave %q", p.stdout, out)
			}
			return err
		})
	}
	if err != nil {
		return err
	}
	perTwoCores := pooled.rate() * 2 / float64(runtime.NumCPU())
	b.report.add(
		row{"Runs a second, pool drained", perSecond(pooled.rate()), perSecond(cold.rate()), "above cold runsc run", pooled.rate() > cold.rate()},
		row{name: "The same, for each 2 cores", got: perSecond(perTwoCores), target: "aim: 10", met: perTwoCores >= 10},
	)
	return nil
}
