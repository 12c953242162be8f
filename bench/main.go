// Command bench measures a real server over loopback HTTP, and prints each
// figure beside its baseline from the same run, and its target.
//
//	make bench BENCH='-only latency,rate'
//
// The server inherits RUNG_ settings, but for its address, folder, keys, cluster
// and rungs. A missed target is only reported. A wrong reply fails the run.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// bench is one run of the benchmarks.
type bench struct {
	rung, python, node  string
	programs, chartFile string
	quick               bool
	// scratch is removed at the end.
	scratch string
	report  *report
	// image is nil until a baseline needs it.
	image *unpacked
	// engine is zero until a server needs it.
	engine pythonEngine
	chart  chart
}

type section struct {
	name    string
	measure func(*bench, context.Context) error
}

var sections = []section{
	{"latency", (*bench).latency}, {"rate", (*bench).rate}, {"programs", (*bench).humanEval}, {"batch", (*bench).batch},
	{"peers", (*bench).peers}, {"growth", (*bench).growth}, {"memory", (*bench).memory}, {"tenants", (*bench).tenants}, {"restart", (*bench).restart},
	{"gvisor", (*bench).gvisor}, {"runsc", (*bench).runsc}, {"microvm", (*bench).microVM},
	{"redis", (*bench).redis}, {"fairness", (*bench).fairness}, {"sessions", (*bench).sessions},
	{"network", (*bench).network}, {"packages", (*bench).packages}, {"adapters", (*bench).adapters},
}

// skipped is why a section can't be measured on this host.
type skipped string

func (s skipped) Error() string { return string(s) }

// unlessSkipped lets a section go on without one of its parts.
func (b *bench) unlessSkipped(err error) error {
	if why, ok := errors.AsType[skipped](err); ok {
		b.report.note("skipped: %s", why)
		return nil
	}
	return err
}

// sized picks a count or a time: the second under -quick.
func sized[T any](b *bench, full, quick T) T {
	if b.quick {
		return quick
	}
	return full
}

func main() {
	var names []string
	for _, s := range sections {
		names = append(names, s.name)
	}
	b := &bench{report: &report{w: os.Stdout}}
	flag.StringVar(&b.rung, "rung", "bin/rung", "the server, with rung-guest beside it")
	flag.StringVar(&b.python, "python", "/usr/bin/python3", "the bare interpreter: a binary, not a shim")
	flag.StringVar(&b.node, "node", "node", "the bare Node.js, for -programs")
	flag.StringVar(&b.programs, "programs", "", "a `folder` with HumanEval.jsonl.gz and humaneval_js.jsonl.gz; the baselines run them with no sandbox")
	flag.StringVar(&b.chartFile, "chart", "", "an SVG `file` in which to draw the sections rate, peers and runsc")
	flag.BoolVar(&b.quick, "quick", false, "take few samples: enough to show that the benchmarks work, and no more")
	only := flag.String("only", strings.Join(names, ","), "the `sections` to run")
	flag.Parse()

	chosen := strings.Split(*only, ",")
	if flag.NArg() > 0 || slices.ContainsFunc(chosen, func(name string) bool { return !slices.Contains(names, name) }) {
		fmt.Fprintln(os.Stderr, "bench: it takes only flags, and -only takes some of", strings.Join(names, ","))
		os.Exit(2)
	}
	if err := b.run(chosen); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) run(chosen []string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if b.rung, err = binary(b.rung); err != nil {
		return fmt.Errorf("-rung: %w; `make build` makes it", err)
	}
	if b.python, err = binary(b.python); err != nil {
		return fmt.Errorf("-python: %w", err)
	}
	if b.scratch, err = os.MkdirTemp("", "rung-bench-"); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(b.scratch) }()

	b.describeHost()
	var failed []string
	for _, s := range sections {
		if !slices.Contains(chosen, s.name) {
			continue
		}
		b.report.section(s.name)
		start := time.Now()
		err := b.unlessSkipped(s.measure(b, ctx))
		if ctx.Err() != nil {
			return errors.New("interrupted")
		} else if err != nil {
			b.report.note("FAILED: %v", err)
			failed = append(failed, s.name)
		}
		b.report.note("(%.0f s)", time.Since(start).Seconds())
	}
	b.report.summary()
	if b.chartFile != "" {
		err = b.chart.save(b.chartFile)
	}
	if len(failed) > 0 {
		err = errors.Join(err, fmt.Errorf("these sections failed: %s", strings.Join(failed, ", ")))
	}
	return err
}

func (b *bench) agent() string { return filepath.Join(filepath.Dir(b.rung), "rung-guest") }
