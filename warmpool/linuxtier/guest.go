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

// source is what a machine is restored from. The zero source boots it.
type source struct {
	dir string
	// snapshot is the hold on a template's folder, which the guest takes over. Without one, the folder is a session's.
	snapshot *snapshots.Snapshot
	fork     bool
	// patience is added to the backend's.
	patience time.Duration
}

// launch starts a machine, and greets its agent.
func (e *engine) launch(ctx context.Context, plan Plan, from source) (*guest, error) {
	if err := e.site.allot(&plan); err != nil {
		from.snapshot.Release()
		return nil, err
	}
	g := &guest{plan: plan, snapshot: from.snapshot, log: e.log}
	patient, cancel := context.WithTimeout(ctx, e.traits.Patience+from.patience)
	defer cancel()
	err := g.start(patient, e.backend, from)
	if err == nil {
		return g, nil
	}
	late := patient.Err() != nil && ctx.Err() == nil
	if late {
		err = fmt.Errorf("%w within %s: %w", errLate, e.traits.Patience+from.patience, err)
	}
	err = g.explain(ctx, err)
	g.Destroy()
	if late && g.machine != nil {
		// Its last output may say where it was stuck.
		err = errors.Join(err, g.machine.Err())
	}
	return nil, silence{err}
}

func (g *guest) start(ctx context.Context, backend Backend, from source) error {
	var machine Machine
	var err error
	if from.dir == "" {
		machine, err = backend.Boot(ctx, g.plan)
	} else {
		machine, err = backend.Restore(ctx, g.plan, from.dir)
	}
	if err != nil {
		return err
	}
	g.machine = machine
	if g.client, err = g.connect(ctx); err != nil || from.dir == "" {
		return err
	}
	if from.snapshot == nil {
		return g.client.Resumed(ctx, from.fork)
	}
	return g.client.Restored(ctx)
}

func (g *guest) connect(ctx context.Context) (*remote.Client, error) {
	conn, err := g.machine.Channel(ctx)
	if err != nil {
		return nil, err
	}
	// A channel normally ends with its machine. The pause lets its last output be read.
	go func() {
		<-g.machine.Done()
		time.AfterFunc(deathGrace, func() { _ = conn.Close() })
	}()
	image := remote.Image{Env: g.plan.Image.Env, Languages: map[string]remote.Language{}}
	for name, language := range g.plan.Image.Languages {
		image.Languages[name] = remote.Language(language)
	}
	return remote.Connect(ctx, conn, image)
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
