package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rung/rung/api"
)

// humanEval runs each set of programs pinned to Wasm, and as bare processes.
func (b *bench) humanEval(ctx context.Context) error {
	s, err := b.serve(ctx, "wasm")
	if err != nil {
		return err
	}
	defer s.stop()
	err = b.unlessSkipped(b.suite(s, pythonTasks, python, b.barePython(ctx)))
	node, noNode := binary(b.node)
	if noNode != nil {
		return errors.Join(err, b.unlessSkipped(skipped("JavaScript needs -node: "+noNode.Error())))
	}
	b.report.note("The bare Node.js is %s (%s)", node, version(node, "--version"))
	return errors.Join(err, b.unlessSkipped(b.suite(s, javaScriptTasks, javaScript, b.process(ctx, "A bare process", node, "-e"))))
}

func (b *bench) suite(s *server, file string, l language, bare contender) error {
	tasks, err := b.tasks(file)
	if err == nil {
		err = s.run(s.key, sum(l), api.Wasm)
	}
	if err != nil {
		return err
	}
	laps := 1
	if l == python {
		laps = sized(b, 3, 1) // A few long programs make most of the total, which has a target.
	}
	scores, err := race([]contender{s.onWasm(), bare}, l, tasks, laps)
	if err != nil {
		return err
	}
	times, bareTimes := scores[0].both(scores[1])
	if len(times) == 0 {
		return fmt.Errorf("no program of %s passes both on Wasm and bare; the first gave %+v and %+v", file, scores[0][0], scores[1][0])
	}
	median := row{name: fmt.Sprintf("Median of the %d that both pass", len(times)), got: millis(times.percentile(50)), baseline: millis(bareTimes.percentile(50))}
	total := row{name: "Time for all of those, one at a time", got: millis(times.total()), baseline: millis(bareTimes.total())}
	if l == python {
		median.target, median.met = "at most 1/5", 5*times.percentile(50) <= bareTimes.percentile(50)
		total.target, total.met = "at most 0.6x", 10*times.total() <= 6*bareTimes.total()
	}
	passes := fmt.Sprintf("%s, passes of %d", file, len(tasks))
	b.report.add(row{passes, count(scores[0].passed()), count(scores[1].passed()), "all that pass bare", len(times) == scores[1].passed()}, median, total)
	slowest := slices.IndexFunc(scores[0], func(o outcome) bool { return o.Took == slices.Max(times) })
	b.report.note("each time is the median of %d; the slowest on Wasm is %s, %v against %v",
		laps, tasks[slowest].Name, millis(scores[0][slowest].Took), millis(scores[1][slowest].Took))
	b.noteFailures("Rung", tasks, scores[0])
	b.noteFailures(bare.name, tasks, scores[1])
	return nil
}

// noteFailures gives the last line of the first few faults.
func (b *bench) noteFailures(who string, tasks []task, s score) {
	const shown = 5
	failed := 0
	for i, o := range s {
		if fault := strings.TrimSpace(o.Fault); fault != "" {
			if failed++; failed <= shown {
				b.report.note("  %s fails %s: %.150q", who, tasks[i].Name, fault[strings.LastIndex(fault, "\n")+1:])
			}
		}
	}
	if failed > shown {
		b.report.note("  and %d more", failed-shown)
	}
}
