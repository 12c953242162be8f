package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rung/rung/api"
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
	err = b.unlessSkipped(b.idleMemory(ctx, s))
	return errors.Join(err, b.warmPrint(ctx, s), b.warmChart(ctx, s))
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
	}{{"plain", sum(python), 40}, {"with the data stack", salesChart(), 120}} {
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
	n := sized(b, 15, 3)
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
	if err := files.run(ctx, salesChart()); err != nil {
		return err
	}
	n := sized(b, 9, 1)
	rung, bare, err := paired(ctx, s, n, salesChart, func() error { return files.run(ctx, salesChart()) })
	if err == nil {
		b.report.add(row{fmt.Sprint("CSV, groupby and PNG, p50 of ", n), millis(rung), millis(bare), "at most 1/3, on the same image", 3*rung <= bare})
	}
	return err
}
