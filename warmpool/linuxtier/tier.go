package linuxtier

import (
	"context"
	"sync"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/warmpool"
)

// A preparation that failed is tried again after a pause that doubles between these.
const (
	firstRetry = 10 * time.Second
	lastRetry  = 10 * time.Minute
)

// Tier is a rung with a Linux guest. It implements tiers.Tier.
type Tier struct {
	name    api.Tier
	options Options
	queue   *warmpool.Queue
	ctx     context.Context
	cancel  context.CancelFunc
	// tried is closed after the first preparation, and stopped when nothing more will be prepared.
	tried, stopped chan struct{}
	close          func() error

	mu     sync.Mutex
	engine *engine
	// err is the last preparation's failure, and reason is what callers are told while there is no engine.
	err    error
	reason string
}

// New returns at once, and prepares the rung behind. The first of the backends that this host can run serves.
func New(name api.Tier, o Options, backends ...Backend) *Tier {
	o = o.withDefaults()
	t := &Tier{
		name: name, options: o, queue: warmpool.NewQueue(name, o.Slots, o.QueueDepth).WithSpares(max(1, o.Slots/4)),
		tried: make(chan struct{}), stopped: make(chan struct{}), reason: "it is being set up",
	}
	t.ctx, t.cancel = context.WithCancel(context.Background())
	t.close = sync.OnceValue(t.shutDown)
	go t.bringUp(preparation{name, o, backends, true, t.report})
	return t
}

func (t *Tier) report(step string) {
	t.options.Log.Info("setting up", "tier", t.name, "step", step)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.reason = public("it is being set up: " + step)
}

func (t *Tier) bringUp(p preparation) {
	defer close(t.stopped)
	tried := sync.OnceFunc(func() { close(t.tried) })
	for pause := firstRetry; ; pause = min(2*pause, lastRetry) {
		e, err := p.run(t.ctx)
		t.settle(e, err)
		tried()
		if err == nil {
			t.options.Log.Info("the rung is ready", "tier", t.name, "backend", e.traits.Backend, "unenforced", e.traits.Unenforced)
			t.stock(e)
			return
		}
		if t.ctx.Err() != nil {
			return
		}
		if IsLack(err) {
			t.options.Log.Info("this host lacks the rung", "tier", t.name, "reason", err)
			return
		}
		t.options.Log.Error("the rung can't be set up", "tier", t.name, "error", err, "retry_in", pause)
		select {
		case <-time.After(pause):
		case <-t.ctx.Done():
			return
		}
	}
}

func (t *Tier) settle(e *engine, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.engine, t.err = e, err
	if IsLack(err) {
		t.reason = public(err.Error())
	} else if err != nil {
		t.reason = public("setting it up failed, and will be tried again: " + err.Error())
	}
}

// stock has one sandbox of each runtime kept ready, making their snapshots one at a time.
func (t *Tier) stock(e *engine) {
	if t.options.MemoryBudgetMB < 0 {
		return
	}
	for _, rt := range runtimes {
		template, err := e.standard(t.ctx, rt)
		if err != nil {
			return
		}
		e.pool.Keep(template, 1)
	}
}

// Wait waits for the first attempt at preparation, and returns its error in full.
func (t *Tier) Wait(ctx context.Context) error {
	select {
	case <-t.tried:
	case <-ctx.Done():
		return ctx.Err()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.err
}

// Name implements tiers.Tier.
func (t *Tier) Name() api.Tier { return t.name }

// Status implements tiers.Tier.
func (t *Tier) Status() tiers.Status {
	e, status := t.serving()
	if e != nil {
		status = e.status()
		status.Warm, status.Slots, status.RefillPerSecond = e.pool.Warm(), t.options.Slots, e.pool.RefillPerSecond()
	}
	status.Busy, status.Queued = t.queue.Load()
	return status
}

// serving returns the engine, or else the status of a rung without one.
func (t *Tier) serving() (*engine, tiers.Status) {
	if t.ctx.Err() != nil {
		return nil, tiers.Status{TierStatus: api.TierStatus{Reason: shuttingDown}}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.engine, tiers.Status{TierStatus: api.TierStatus{Reason: t.reason}, Lacking: IsLack(t.err)}
}

// Close implements tiers.Tier.
func (t *Tier) Close() error { return t.close() }

func (t *Tier) shutDown() error {
	t.cancel()
	<-t.stopped
	if t.engine == nil {
		return nil
	}
	t.engine.close()
	return t.engine.site.close()
}
