package linuxtier

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/rung/rung/guest/remote"
	"github.com/rung/rung/warmpool/linuxtier/internal/snapshots"
)

const (
	// assumedCost stands for the memory of a machine that the host can't measure.
	assumedCost = 96 << 20
	// deathGrace is how far apart the end of a machine and of its channel may be.
	deathGrace = 2 * time.Second
)

// guest is a machine whose agent has answered.
type guest struct {
	plan    Plan
	machine Machine
	client  *remote.Client
	// snapshot is what it was restored from, or nil.
	snapshot *snapshots.Snapshot
	cost     int64
	log      *slog.Logger
}

var errLate = errors.New("no answer")

// silence is the error of a machine that didn't start, or whose agent never answered.
type silence struct{ error }

func (s silence) Unwrap() error { return s.error }

// launch boots a machine, or restores it from a snapshot whose hold it takes over, and greets its agent.
func (e *engine) launch(ctx context.Context, plan Plan, from *snapshots.Snapshot) (*guest, error) {
	if err := e.site.allot(&plan); err != nil {
		from.Release()
		return nil, err
	}
	g := &guest{plan: plan, snapshot: from, log: e.log}
	patient, cancel := context.WithTimeout(ctx, e.traits.Patience)
	defer cancel()
	err := g.start(patient, e.backend)
	if err == nil {
		return g, nil
	}
	late := patient.Err() != nil && ctx.Err() == nil
	if late {
		err = fmt.Errorf("%w within %s: %w", errLate, e.traits.Patience, err)
	}
	err = g.explain(ctx, err)
	g.Destroy()
	if late && g.machine != nil {
		// Its last output may say where it was stuck.
		err = errors.Join(err, g.machine.Err())
	}
	return nil, silence{err}
}

func (g *guest) start(ctx context.Context, backend Backend) error {
	var machine Machine
	var err error
	if g.snapshot == nil {
		machine, err = backend.Boot(ctx, g.plan)
	} else {
		machine, err = backend.Restore(ctx, g.plan, g.snapshot.Dir)
	}
	if err != nil {
		return err
	}
	g.machine = machine
	conn, err := machine.Channel(ctx)
	if err != nil {
		return err
	}
	// A channel normally ends with its machine. The pause lets its last output be read.
	go func() {
		<-machine.Done()
		time.AfterFunc(deathGrace, func() { _ = conn.Close() })
	}()
	image := remote.Image{Env: g.plan.Image.Env, Languages: map[string]remote.Language{}}
	for name, language := range g.plan.Image.Languages {
		image.Languages[name] = remote.Language(language)
	}
	if g.client, err = remote.Connect(ctx, conn, image); err != nil || g.snapshot == nil {
		return err
	}
	return g.client.Restored(ctx)
}

// explain adds the machine's own account to the error of a lost channel.
func (g *guest) explain(ctx context.Context, err error) error {
	if g.machine == nil || !errors.Is(err, remote.ErrLost) {
		return err
	}
	select {
	case <-g.machine.Done():
		return errors.Join(err, g.machine.Err())
	case <-time.After(deathGrace):
	case <-ctx.Done():
	}
	return err
}

func (g *guest) Dead() <-chan struct{} { return g.client.Lost() }

func (g *guest) Cost() int64 { return g.cost }

func (g *guest) Destroy() {
	var err error
	if g.machine != nil {
		err = g.machine.Destroy()
	}
	if g.client != nil {
		_ = g.client.Close()
	}
	if err = errors.Join(err, vacate(g.plan.Dir, g.plan.Cgroup)); err != nil {
		g.log.Error("a sandbox can't be removed", "sandbox", g.plan.ID, "error", err)
	}
	g.snapshot.Release()
}
