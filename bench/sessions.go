package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rung/rung/api"
	"github.com/rung/rung/client"
)

// warmUpCells come before those that are timed, in a session and on ipykernel alike.
const warmUpCells = 20

// chats is a server on which sessions are measured.
type chats struct {
	*server
	user *client.Client
}

func (b *bench) sessions(ctx context.Context) error {
	// With no pool, every sandbox is a session's, and no refill competes with one.
	s, err := b.serve(ctx, "gvisor", "RUNG_POOL_MB=1")
	if err != nil {
		return err
	}
	defer s.stop()
	if _, err := s.available(ctx, api.GVisor); err != nil {
		return err
	}
	user, err := client.New(s.url, s.key)
	if err != nil {
		return err
	}
	defer user.Close()
	var faults []error
	// The transfer comes first, before the heap has spare room that would hide its cost.
	for _, measure := range []func(context.Context, chats) error{b.transfer, b.cell, b.resumeAndFork, b.manyPaused} {
		faults = append(faults, b.unlessSkipped(measure(ctx, chats{s, user})))
	}
	return errors.Join(faults...)
}

// open creates a session, and runs its first cell, which prints nothing.
func (c chats) open(ctx context.Context, limits api.Limits, code string) (id string, err error) {
	made, err := c.user.CreateSession(ctx, api.SessionRequest{Limits: limits.Or(api.Limits{QueueTimeoutMS: 120_000})})
	if err != nil {
		return "", err
	}
	return made.ID, c.in(made.ID, program{language: api.Python, code: code})
}

func (c chats) in(id string, p program) error {
	p.session = id
	return c.post(c.key, p, "", func(body []byte) error { return p.check(body, api.GVisor) })
}

// quiet waits until the server has so many sandboxes, and so has torn the others down.
func (c chats) quiet(ctx context.Context, sandboxes int) error {
	for start := time.Now(); len(processes()[c.cmd.Process.Pid]) > sandboxes && time.Since(start) < 30*time.Second; {
		if err := c.pause(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
	return c.pause(ctx, 100*time.Millisecond)
}

func (b *bench) cell(ctx context.Context, c chats) error {
	kernel, noKernel := b.liveKernel(ctx)
	if noKernel == nil {
		defer kernel.stop()
	}
	id, err := c.open(ctx, api.Limits{}, "pass")
	if err != nil {
		return err
	}
	run := func() error { return c.in(id, sum(python)) }
	var cells, bares, kernels samples
	err = errors.Join(c.quiet(ctx, 1), new(samples).take(warmUpCells, run))
	// They take turns, so that a busy spell of the host slows all three.
	for round := 0; round < sized(b, 5, 1) && err == nil; round++ {
		if noKernel == nil {
			err = errors.Join(new(samples).take(warmUpCells, kernel.summing), kernel.sums(&kernels, sized(b, 500*time.Millisecond, 100*time.Millisecond)))
		}
		err = errors.Join(err, cells.take(sized(b, 200, 20), run), bares.take(sized(b, 20, 5), func() error { return b.bare(ctx) }))
	}
	if err := errors.Join(err, c.user.EndSession(ctx, id)); err != nil {
		return err
	}
	rung, bare := cells.percentile(50), bares.percentile(50)
	b.report.add(row{fmt.Sprint("A cell in a live session, p50 of ", len(cells)), millis(rung), millis(bare), "at most 1/4", 4*rung <= bare})
	if noKernel == nil {
		local := kernels.percentile(50)
		b.report.add(row{"The same, against a local ipykernel", millis(rung), millis(local), "at most 1x", rung <= local})
	}
	return noKernel
}

// loadFrame is the state that resumes and forks must bring back, and frameSum asks for it.
const loadFrame = "import pandas as pd\ndf = pd.DataFrame({'units': range(1000)})"

func frameSum() program {
	n := serial.Add(1)
	return program{language: api.Python, code: fmt.Sprintf("print(df.units.sum() + %d)", n), stdout: fmt.Sprintln(499500 + n)}
}

// resumeAndFork times each until a cell that uses the DataFrame has answered.
func (b *bench) resumeAndFork(ctx context.Context, c chats) error {
	files, err := b.unpackedImage(ctx)
	if err != nil {
		return err
	}
	bareImport := func() error { return files.run(ctx, program{code: "import pandas"}) }
	id, err := c.open(ctx, api.Limits{}, loadFrame)
	if err != nil {
		return err
	}
	use := func() error { return c.in(id, frameSum()) }
	pause := func() error {
		_, err := c.user.Pause(ctx, id)
		return err
	}
	var pauses, resumes, imports, forks samples
	err = errors.Join(bareImport(), use())
	for round := 0; round < sized(b, 5, 1) && err == nil; round++ {
		for range sized(b, 3, 1) {
			err = errors.Join(err, c.quiet(ctx, 1), pauses.take(1, pause), c.quiet(ctx, 0), imports.take(1, bareImport), resumes.take(1, use))
		}
		var made []api.Session
		err = errors.Join(err, c.quiet(ctx, 1), forks.take(1, func() (err error) {
			made, err = c.user.Fork(ctx, id, 10)
			var group errgroup.Group
			for _, fork := range made {
				group.Go(func() error { return c.in(fork.ID, frameSum()) })
			}
			return errors.Join(err, group.Wait())
		}))
		for _, fork := range made {
			err = errors.Join(err, c.user.EndSession(ctx, fork.ID))
		}
	}
	if err := errors.Join(err, c.user.EndSession(ctx, id)); err != nil {
		return err
	}
	resume, bare, ten := resumes.percentile(50), imports.percentile(50), forks.percentile(50)
	b.report.add(
		row{name: fmt.Sprint("Pause with pandas loaded, p50 of ", len(pauses)), got: millis(pauses.percentile(50))},
		row{fmt.Sprint("Resume and a cell, p50 of ", len(resumes)), millis(resume), millis(bare), "at most 1/2 of import pandas", 2*resume <= bare},
		row{fmt.Sprint("Ten forks and a cell in each, p50 of ", len(forks)), millis(ten), millis(resume), "at most 12 resumes", ten <= 12*resume},
	)
	return nil
}
