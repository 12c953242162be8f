package linuxtier

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/rung/rung/warmpool/linuxtier/internal/saved"
)

// Save leaves the folder empty if it fails. The box then carries on, unless its machine can't.
func (b *box) Save(ctx context.Context, dir string) error {
	if err := errors.Join(b.Err(), ctx.Err()); err != nil {
		return err
	}
	dir, err := filepath.Abs(dir)
	if err == nil {
		err = os.Chmod(dir, 0o700)
	}
	if err != nil {
		return err
	}
	l := b.link.Load()
	l.cancel()
	l.work.Wait()
	ctx, cancel := context.WithTimeout(ctx, warmPatience)
	defer cancel()
	defer context.AfterFunc(b.alive, cancel)()

	greeting, stop := context.WithTimeout(ctx, b.engine.traits.Patience)
	err = l.client.PrepareCheckpoint(greeting)
	stop()
	_ = l.client.Close()
	if err == nil {
		err = b.write(ctx, dir)
	}
	if err == nil {
		b.finish(errSaved)
		return nil
	}
	left, _ := os.ReadDir(dir)
	for _, entry := range left {
		_ = os.Remove(filepath.Join(dir, entry.Name()))
	}
	if lost := b.carryOn(); lost != nil {
		b.died(errors.Join(err, lost))
	}
	return errors.Join(fmt.Errorf("saving the sandbox: %w", advise(err)), b.Err())
}

func (b *box) write(ctx context.Context, dir string) error {
	plan := b.guest.plan
	if err := b.guest.machine.Checkpoint(ctx, dir); err != nil {
		return err
	}
	return saved.Seal(dir, saved.Record{
		Origin: b.engine.origin(plan.Image), MemoryMB: plan.Size.MemoryMB, CPUs: plan.Size.CPUs, LayerBytes: b.layerBytes.Load(),
	})
}

// carryOn takes up a machine whose save has failed, as if it had been resumed.
func (b *box) carryOn() error {
	ctx, cancel := context.WithTimeout(b.alive, b.engine.traits.Patience)
	defer cancel()
	if err := errors.Join(b.guest.machine.Continue(ctx), b.limit()); err != nil {
		return err
	}
	client, err := b.guest.connect(ctx)
	if err != nil {
		return err
	}
	client.SetLimits(b.spec.Limits)
	err = client.Resumed(ctx, false)
	if wiring := b.wiring.Load(); err == nil && wiring != nil {
		err = client.Wire(ctx, *wiring)
	}
	if err != nil {
		return errors.Join(err, client.Close())
	}
	b.attend(client)
	return nil
}
