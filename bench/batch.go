package main

import (
	"cmp"
	"context"
	"fmt"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/rung/rung/api"
	"github.com/rung/rung/client"
)

// batch times all of HumanEval in one request, beside bare processes on every core.
func (b *bench) batch(ctx context.Context) error {
	tasks, err := b.tasks(pythonTasks)
	if err != nil {
		return err
	}
	s, err := b.serve(ctx, "wasm")
	if err != nil {
		return err
	}
	defer s.stop()
	user, err := client.New(s.url, s.key)
	if err != nil {
		return err
	}
	defer user.Close()

	// The first round only warms up.
	var batches, bares samples
	processes := 2 * runtime.NumCPU()
	for range 1 + sized(b, 3, 1) {
		var programs []program
		for _, t := range tasks {
			programs = append(programs, t.program(python))
		}
		err := cmp.Or(
			batches.take(1, func() error { return inOneBatch(ctx, user, programs) }),
			bares.take(1, func() error { return sideBySide(b.barePython(ctx), programs, processes) }))
		if err != nil {
			return err
		}
	}
	b.report.add(row{name: fmt.Sprint(len(tasks), " of HumanEval in one batch"), got: millis(batches[1:].percentile(50)), baseline: millis(bares[1:].percentile(50))})
	b.report.note("the median of %d, pinned to Wasm, against bare processes, %d at a time; all pass on both", len(batches)-1, processes)
	return nil
}

func inOneBatch(ctx context.Context, user *client.Client, programs []program) error {
	var request api.BatchRequest
	for _, p := range programs {
		request.Runs = append(request.Runs, api.BatchRun{Language: p.language, Code: &p.code})
	}
	return user.Batch(ctx, request, func(line api.BatchLine) error {
		if line.Error != nil {
			return fmt.Errorf("run %d of the batch: %w", line.Index, line.Error)
		}
		p := programs[line.Index]
		if fault := replied(p, 0, *line.RunReply).judged(p).Fault; fault != "" {
			return fmt.Errorf("run %d of the batch: %.2000s", line.Index, fault)
		}
		return nil
	}, client.Pin(api.Wasm))
}

func sideBySide(c contender, programs []program, atOnce int) error {
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i, p := range programs {
		group.Go(func() error {
			o, err := c.run(p)
			if fault := o.judged(p).Fault; err == nil && fault != "" {
				err = fmt.Errorf("%s, program %d: %.2000s", c.name, i, fault)
			}
			return err
		})
	}
	return group.Wait()
}
