package linuxtier

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/guest/remote"
	"github.com/rung/rung/internal/cgroup"
	"github.com/rung/rung/tiers"
)

var (
	errClosed   = fmt.Errorf("%w: it was closed", tiers.ErrBoxLost)
	errSaved    = fmt.Errorf("%w: it was saved", tiers.ErrBoxLost)
	errShutDown = fmt.Errorf("%w: %s", tiers.ErrBoxLost, shuttingDown)
)

// box is a guest that a session keeps. It implements tiers.Box.
type box struct {
	tier   *Tier
	engine *engine
	guest  *guest
	spec   tiers.Spec
	info   tiers.Info
	// alive ends with the box, and its cause says why.
	alive context.Context
	end   context.CancelCauseFunc

	// link is replaced only after a Save has failed.
	link       atomic.Pointer[link]
	wiring     atomic.Pointer[tiers.Wiring]
	layerBytes atomic.Int64
	meter      *cgroup.Meter
	// idleCPU is what the machine had used before it was this box's.
	idleCPU time.Duration

	mu sync.Mutex
	// cpu is the highest count so far, and charged is the count when a cell last ended.
	cpu, charged time.Duration
}

// link is one connection to the agent, and the goroutines that attend it.
type link struct {
	client *remote.Client
	// over is closed by cancel, or by the end of the box.
	over   <-chan struct{}
	cancel context.CancelFunc
	work   sync.WaitGroup
}

// lost says whether the connection has ended. If so, it first waits for the box to learn why.
func (l *link) lost() bool {
	select {
	case <-l.client.Lost():
		<-l.over
		return true
	default:
		return false
	}
}

func newBox(t *Tier, e *engine, g *guest, spec tiers.Spec, info tiers.Info, layerBytes int64) *box {
	b := &box{tier: t, engine: e, guest: g, spec: spec, info: info, meter: g.plan.Cgroup.Meter()}
	b.idleCPU = b.meter.CPUTime()
	b.alive, b.end = context.WithCancelCause(context.Background())
	b.layerBytes.Store(layerBytes)
	return b
}

// attend makes client the box's, whose loss then ends the box.
func (b *box) attend(client *remote.Client) {
	ctx, cancel := context.WithCancel(b.alive)
	l := &link{client: client, over: ctx.Done(), cancel: cancel}
	b.link.Store(l)
	l.work.Go(func() {
		select {
		case <-client.Lost():
			b.died(remote.ErrLost)
		case <-ctx.Done():
		}
	})
	if b.engine.traits.WatchMemory {
		l.work.Go(func() { b.watchMemory(ctx, client) })
	}
}

func (b *box) client() *remote.Client { return b.link.Load().client }

// died ends a box whose sandbox is of no more use. The log has the host's details, and the error doesn't.
func (b *box) died(why error) {
	g := b.guest
	if b.tier.ctx.Err() == nil && !g.machine.Usage().OOMKilled {
		why = g.explain(b.alive, why)
	}
	switch {
	case b.alive.Err() != nil:
	case b.tier.ctx.Err() != nil:
		b.finish(errShutDown)
	case g.machine.Usage().OOMKilled:
		b.finish(fmt.Errorf("%w: %w", tiers.ErrBoxLost, tiers.ErrBoxMemory))
	default:
		b.engine.log.Error("a session's sandbox died", "sandbox", g.plan.ID, "error", why)
		b.finish(fmt.Errorf("%w: it died, and the server's log has the cause under %s", tiers.ErrBoxLost, g.plan.ID))
	}
}

func (b *box) finish(why error) {
	b.CPU() // The count goes with the cgroup.
	b.meter.Close()
	b.end(why)
	if l := b.link.Load(); l != nil {
		_ = l.client.Close()
	}
	b.engine.pool.Retire(b.guest)
}

// fault turns the error of a lost channel into the box's own account of its end.
func (b *box) fault(err error) error {
	if errors.Is(err, remote.ErrLost) && b.link.Load().lost() {
		return cmp.Or(b.Err(), err)
	}
	return err
}

func (b *box) Info() tiers.Info      { return b.info }
func (b *box) Done() <-chan struct{} { return b.alive.Done() }
func (b *box) Err() error            { return context.Cause(b.alive) }
func (b *box) Close()                { b.finish(errClosed) }

// Runtime names the interpreter of a language, as Info does for the first.
func (b *box) Runtime(language string) string {
	name, _ := runtimeName(b.guest.plan.Image, language)
	return name
}

func (b *box) CPU() time.Duration {
	now := b.meter.CPUTime() - b.idleCPU
	b.mu.Lock()
	defer b.mu.Unlock()
	b.cpu = max(b.cpu, now)
	return b.cpu
}

// charge gives the CPU used since before, less what a cell that ran alongside has been charged.
func (b *box) charge(before time.Duration) time.Duration {
	now := b.CPU()
	b.mu.Lock()
	defer b.mu.Unlock()
	used := max(0, now-max(before, b.charged))
	b.charged = max(b.charged, now)
	return used
}

func (b *box) Cell(ctx context.Context, cell tiers.Cell, sink tiers.Sink) (*tiers.Outcome, error) {
	if _, err := runtimeName(b.guest.plan.Image, cell.Language); err != nil {
		return nil, err
	}
	if err := b.Err(); err != nil {
		return nil, err
	}
	if err := b.tier.queue.Enter(ctx, b.spec.Tenant, cell.Limits.QueueTimeout()); err != nil {
		if ctx.Err() != nil {
			return tiers.Killed(api.StatusCancelled), nil
		}
		return nil, err
	}
	defer b.tier.queue.Leave(b.spec.Tenant)
	before := b.CPU()
	l := b.link.Load()
	outcome, err := l.client.Cell(ctx, cell, sink)
	if err != nil {
		return nil, b.fault(err)
	}
	// The agent may have had the time to report the kill that is ending its sandbox.
	if outcome.StateLost && b.guest.machine.Usage().OOMKilled {
		b.died(nil)
		return nil, b.Err()
	}
	// The client gives up an agent that fails to stop a cell.
	outcome.StateLost = l.lost() || outcome.StateLost
	// The host's count of CPU time is one that a guest can't forge.
	if used := b.charge(before); used > 0 {
		outcome.CPU = used
	}
	if b.engine.traits.WatchMemory {
		outcome.PeakMemory = b.meter.PeakMemory()
	}
	return outcome, nil
}

func (b *box) Drop(ctx context.Context, interpreter string) error {
	return b.fault(b.client().Drop(ctx, interpreter))
}

func (b *box) Wire(ctx context.Context, wiring tiers.Wiring) error {
	b.wiring.Store(&wiring)
	return b.fault(b.client().Wire(ctx, wiring))
}

func (b *box) Mount(ctx context.Context, layer tiers.Layer) error {
	b.layerBytes.Store(layer.Bytes)
	if err := b.limit(); err != nil {
		return errors.Join(b.Err(), err)
	}
	return b.fault(b.client().Mount(ctx, layer))
}

func (b *box) limit() error {
	return b.guest.machine.Limit(outerLimits(b.spec.Limits, b.layerBytes.Load(), true))
}
