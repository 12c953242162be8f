package linuxtier

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/guest/remote"
	"github.com/rung/rung/warmpool/linuxtier/internal/snapshots"
)

// warmPatience bounds starting a runner, or saving a machine. An emulated one needs minutes.
const warmPatience = 15 * time.Minute

// restoreTries is how many clones in a row may die before their snapshot is blamed, since one may have been killed.
const restoreTries = 3

// template makes the guests of one image, runtime and size: as clones of a
// snapshot while it has one, and otherwise by booting them.
type template struct {
	engine  *engine
	plan    Plan
	runtime remote.Runtime
	key     string
	// tried is closed once the first attempt to get a snapshot has ended, with firstErr.
	tried    chan struct{}
	firstErr error
	// usedAt and pinned are guarded by the engine's mu.
	usedAt time.Time
	pinned bool

	mu       sync.Mutex
	snapshot *snapshots.Snapshot
	// bad is the folder of the last snapshot that failed.
	bad      string
	renewing bool
	// setbacks counts the failures since a restore last worked. They space out the renewals.
	setbacks int
	renewAt  time.Time
	closed   bool
}

// start makes a guest that is ready for a program.
func (t *template) start(ctx context.Context) (*guest, error) {
	select {
	case <-t.tried:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	g, err := t.restore(ctx, restoreTries)
	if g == nil && err == nil {
		g, err = t.boot(ctx)
	}
	if err != nil {
		return nil, err
	}
	g.cost = cmp.Or(g.machine.Usage().Memory, assumedCost)
	return g, nil
}

// restore returns neither a guest nor an error if the caller should boot instead.
func (t *template) restore(ctx context.Context, tries int) (*guest, error) {
	snapshot := t.borrow()
	if snapshot == nil {
		return nil, nil
	}
	if snapshot.Changed() {
		snapshot.Release()
		t.reject(snapshot, errors.New("its files have changed"))
		return nil, nil
	}
	g, err := t.engine.launch(ctx, t.plan, source{snapshot: snapshot, dir: snapshot.Dir})
	if _, silent := errors.AsType[silence](err); silent && ctx.Err() == nil {
		if tries > 1 && !errors.Is(err, errLate) {
			t.engine.log.Warn("a sandbox died as it was restored; trying another", "runtime", t.runtime, "error", err)
			return t.restore(ctx, tries-1)
		}
		t.reject(snapshot, err)
		return nil, nil
	}
	if err == nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.setbacks = 0
	}
	return g, err
}

func (t *template) boot(ctx context.Context) (*guest, error) {
	g, err := t.engine.launch(ctx, t.plan, source{})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, warmPatience)
	defer cancel()
	if err := g.client.Warm(ctx, t.runtime); err != nil {
		defer g.Destroy()
		return nil, g.explain(ctx, fmt.Errorf("starting the %s runner: %w", t.runtime, err))
	}
	return g, nil
}

// borrow holds the current snapshot, if there is one, and has it renewed if that is due.
func (t *template) borrow() *snapshots.Snapshot {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.snapshot == nil || t.snapshot.Old() {
		t.renewLocked()
	}
	if t.snapshot == nil {
		return nil
	}
	return t.snapshot.Hold()
}

func (t *template) reject(snapshot *snapshots.Snapshot, why error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.snapshot != snapshot {
		return
	}
	t.engine.log.Warn("a snapshot is damaged or can't be restored; sandboxes boot until it is made again", "runtime", t.runtime, "error", why)
	t.snapshot.Release()
	t.snapshot, t.bad = nil, snapshot.Dir
	t.setbackLocked()
	t.renewLocked()
}

// setbackLocked allows the first retry at once, and later ones after 1 to 64 minutes.
func (t *template) setbackLocked() {
	if t.setbacks++; t.setbacks > 1 {
		t.renewAt = time.Now().Add(time.Minute << min(t.setbacks-2, 6))
	}
}

func (t *template) renewLocked() {
	if t.renewing || t.closed || time.Now().Before(t.renewAt) {
		return
	}
	t.renewing = true
	e, bad := t.engine, t.bad
	e.work.Go(func() {
		snapshot, err := e.snapshots.Get(e.ctx, t.key, bad, func(dir string) error { return t.save(e.ctx, dir) })
		t.mu.Lock()
		defer t.mu.Unlock()
		t.renewing = false
		switch {
		case t.closed:
			snapshot.Release()
		case err == nil:
			t.snapshot.Release()
			t.snapshot = snapshot
		case e.ctx.Err() == nil && api.CodeOf(err) == "":
			e.log.Warn("a snapshot can't be made; sandboxes boot instead, which is slower", "runtime", t.runtime, "error", err)
			fallthrough
		default:
			t.setbackLocked()
		}
		select {
		case <-t.tried:
		default:
			t.firstErr = err
			close(t.tried)
		}
	})
}

// save snapshots a guest that no tenant has touched.
func (t *template) save(ctx context.Context, dir string) error {
	g, err := t.boot(ctx)
	if err != nil {
		return err
	}
	defer g.Destroy()
	ctx, cancel := context.WithTimeout(ctx, warmPatience)
	defer cancel()
	if err := g.client.PrepareCheckpoint(ctx); err != nil {
		return err
	}
	_ = g.client.Close()
	return g.machine.Checkpoint(ctx, dir)
}

func (t *template) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.snapshot.Release()
	t.snapshot, t.closed = nil, true
}
