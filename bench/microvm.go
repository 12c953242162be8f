package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/microvm"
)

// microVM times warm runs through a server. A server never shows a boot or a
// lone restore, so those come from the rung's own package, on the same VMM.
func (b *bench) microVM(ctx context.Context) error {
	status, runs, err := b.warmVMs(ctx)
	if err != nil {
		return err
	}
	options, err := b.linuxOptions()
	if err != nil {
		return err
	}
	figures, err := microvm.Measure(ctx, microvm.Options{
		Options: options, VMM: os.Getenv("RUNG_VMM"), AllowEmulated: status.StandIn == api.StandInEmulated,
		FirecrackerPath: os.Getenv("RUNG_FIRECRACKER"), JailerPath: os.Getenv("RUNG_JAILER"),
	}, sized(b, 3, 1), sized(b, 10, 2))
	if err != nil {
		return err
	}
	if figures.Backend != status.Backend {
		return fmt.Errorf("the server used %s, and the boots %s; choose one with RUNG_VMM", status.Backend, figures.Backend)
	}
	var answers samples
	for i, restore := range figures.Restores {
		answers = append(answers, restore+figures.Runs[i])
	}
	boot, answer, warm := samples(figures.Boots).percentile(50), answers.percentile(50), runs.percentile(50)
	running := samples(figures.Restores).percentile(50)
	b.report.add(
		row{"Restore to first answer, against a boot", millis(answer), millis(boot), "at most 1/15", 15*answer <= boot},
		row{"Warm run through /run, against a boot", millis(warm), millis(boot), "at most 1/50", 50*warm <= boot},
		row{"Idle clone's private memory, of its RAM", mebibytes(figures.IdlePrivate), mebibytes(figures.GuestRAM), "at most 1/5", figures.IdlePrivate > 0 && 5*figures.IdlePrivate <= figures.GuestRAM},
	)
	if figures.Emulated {
		b.report.note("%s. Emulated times say nothing of KVM or Firecracker, so the goal of 28 ms from a snapshot isn't judged", figures.Backend)
	} else {
		b.report.add(row{name: "Snapshot to a running program", got: millis(running), target: "under 28 ms", met: running < 28*time.Millisecond})
		b.report.note("%s, on KVM", figures.Backend)
	}
	b.report.note("p50 of %d boots, %d restores and %d warm runs", len(figures.Boots), len(answers), len(runs))
	return nil
}

func (b *bench) warmVMs(ctx context.Context) (status api.TierStatus, runs samples, err error) {
	s, err := b.serve(ctx, "microvm")
	if err != nil {
		return status, nil, err
	}
	defer s.stop()
	status, err = s.ready(ctx, api.MicroVM)
	for len(runs) < sized(b, 7, 2) && err == nil {
		if err = runs.take(1, s.summing(python, api.MicroVM)); err == nil {
			err = s.settle(ctx, api.MicroVM)
		}
	}
	return status, runs, err
}
