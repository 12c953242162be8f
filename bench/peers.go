package main

import (
	"context"
	"fmt"
	"time"
)

// peers puts Rung beside what one might use in its place, one program at a time.
func (b *bench) peers(ctx context.Context) error {
	s, err := b.serve(ctx, "wasm")
	if err != nil {
		return err
	}
	defer s.stop()
	peers, err := b.startPeers(ctx)
	for _, peer := range peers {
		defer peer.stop()
	}
	if err != nil {
		return err
	}
	all := append([]contender{s.onWasm(), b.barePython(ctx)}, peers...)
	if err := b.peersSum(all); err != nil {
		return err
	}
	tasks, err := b.tasks(pythonTasks)
	if err != nil {
		return b.unlessSkipped(err)
	}
	return b.peersHumanEval(all, tasks)
}

// peersSum gives each contender the same time in each round. Rung is the first.
func (b *bench) peersSum(all []contender) error {
	var times []samples
	for round := range 1 + sized(b, 10, 1) {
		if round <= 1 {
			times = make([]samples, len(all)) // The first round only warms up.
		}
		for i, c := range all {
			if err := c.sums(&times[i], 200*time.Millisecond); err != nil {
				return err
			}
		}
	}
	b.report.note("print(1+1), p50:")
	var dots []dot
	rung := times[0].percentile(50)
	for i, c := range all {
		p50 := times[i].percentile(50)
		dots = append(dots, dot{c.name, millis(p50)})
		figure := row{name: fmt.Sprintf("  %s, %d runs", c.name, len(times[i])), got: millis(rung), baseline: millis(p50)}
		if c.name == wasmtimeName {
			figure.target, figure.met = "at most 1/20", 20*rung <= p50
		}
		if i > 0 {
			b.report.add(figure)
		}
	}
	b.chart.add("print(1+1), median", dots...)
	return nil
}

// peersHumanEval compares times only on the programs that both sides pass, since failing is often quick.
func (b *bench) peersHumanEval(all []contender, tasks []task) error {
	scores, err := race(all, python, tasks, 1)
	if err != nil {
		return err
	}
	var dots []dot
	for i, c := range all {
		passed := scores[i].passed()
		if own, _ := scores[i].both(scores[i]); passed > 0 {
			dots = append(dots, dot{fmt.Sprintf("%s (%d)", c.name, passed), millis(own.percentile(50))})
		}
		if i == 0 {
			continue
		}
		b.report.note("HumanEval: %s", c.name)
		b.report.add(row{name: fmt.Sprint("  Passes, of ", len(tasks)), got: count(scores[0].passed()), baseline: count(passed)})
		if rung, peer := scores[0].both(scores[i]); len(rung) > 0 {
			b.report.add(
				row{name: fmt.Sprintf("  Median of the %d that both pass", len(rung)), got: millis(rung.percentile(50)), baseline: millis(peer.percentile(50))},
				row{name: "  Time for all of those", got: millis(rung.total()), baseline: millis(peer.total())})
		}
		b.noteFailures(c.name, tasks, scores[i])
	}
	b.chart.add(fmt.Sprintf("HumanEval, median of those it passes (of %d)", len(tasks)), dots...)
	return nil
}
