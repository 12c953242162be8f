package dispatch

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tenants"
	"github.com/rung/rung/tenants/quota"
)

// flow is a batch on its way. Its runs are sorted into a line for each rung,
// where they wait as mere indexes. Only the first of a line is made into a run.
type flow struct {
	*Batch
	report func(index int, reply *api.RunReply, err error)
	lines  map[api.Tier]*line
	quota  *quotaLine
	// unbegun counts the runs that no quota has admitted yet.
	unbegun  atomic.Int64
	underWay turnstile
	// reporting is held while a result is reported. To pass through it is to wait for the reader.
	reporting turnstile
	workers   sync.WaitGroup
}

// line is a batch's runs for one rung.
type line struct {
	indexes chan int
	// front is held by the one run that waits for a lane, so that batches take turns.
	front turnstile
	share share
	// heavy is true if the latest run took longer than handing it to a peer does.
	heavy atomic.Bool
}

// turn is one run's place in its batch.
type turn struct {
	*flow
	index  int
	caller *tenants.Caller
	// admitted is when caller was read, and the quotas asked.
	admitted time.Time
	// There is a ticket unless there is a refusal, or no meter.
	ticket  quota.Ticket
	refusal error
	// from is the line that it came by, whose next run waits for passed to ring. It is nil once that has rung.
	from   *line
	passed bell
}

// pass lets the next run of its line begin.
func (t *turn) pass() {
	if t.from != nil {
		t.from = nil
		t.passed.ring()
	}
}

// Run runs the batch, and calls report exactly once for each index, with what
// Dispatcher.Run would return, from one goroutine at a time. While that blocks,
// no more runs begin. When ctx ends all runs are cancelled, and when beginning
// ends only those that haven't begun are, with its cause as their error.
func (b *Batch) Run(ctx, beginning context.Context, report func(index int, reply *api.RunReply, err error)) {
	ctx, release := b.Caller.Bind(ctx)
	defer release()
	admitting, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	defer context.AfterFunc(beginning, func() { stop(context.Cause(beginning)) })()

	runs := len(b.Body.Runs)
	f := &flow{
		Batch: b, report: report, lines: map[api.Tier]*line{}, quota: b.batches.join(b.Caller.Owner()),
		underWay: make(turnstile, b.mostUnderWay()), reporting: make(turnstile, 1),
	}
	defer b.batches.leave(b.Caller.Owner())
	f.unbegun.Store(int64(runs))
	for _, name := range append(api.Ladder(), "") {
		f.lines[name] = &line{front: make(turnstile, 1), share: share{tenant: b.Caller.Owner()}}
	}
	for index := range runs {
		var name api.Tier
		if admitting.Err() == nil {
			_ = recovered(func() { name = b.likelyRung(index) }) // The run itself will meet that, and report it.
		}
		l := f.lines[name]
		if l.indexes == nil {
			l.indexes = make(chan int, min(runs-index, b.mostInLine()))
			f.workers.Go(func() { f.feed(ctx, admitting, l) })
		}
		l.indexes <- index
	}
	for _, l := range f.lines {
		if l.indexes != nil {
			close(l.indexes)
		}
	}
	f.workers.Wait()
}

// feed begins each of a line's runs as soon as the one before has a lane.
func (f *flow) feed(ctx, admitting context.Context, l *line) {
	idle, passed := make(chan *turn), make(bell, 1)
	defer close(idle)
	for index := range l.indexes {
		t := &turn{flow: f, index: index, from: l, passed: passed}
		if err := f.admit(admitting, t); err != nil {
			if admitting.Err() != nil {
				err = context.Cause(admitting)
			}
			f.tell(index, nil, blameRevocation(ctx, err))
			continue
		}
		select {
		case idle <- t:
		default:
			f.workers.Go(func() {
				for more := true; more; t, more = <-idle {
					f.work(ctx, t)
				}
			})
		}
		<-passed
	}
}

// admit waits for the batch's own room, its reader, and its tenant's quotas.
// After an error the run counts as never made, and leaves no record.
func (f *flow) admit(ctx context.Context, t *turn) error {
	defer f.unbegun.Add(-1)
	if err := f.underWay.enter(ctx); err != nil {
		return err
	}
	err := f.reporting.pass(ctx)
	if err == nil {
		err = f.awaitQuota(ctx, t)
	}
	if err != nil {
		f.underWay.leave()
	}
	return err
}

func (f *flow) work(ctx context.Context, t *turn) {
	defer f.underWay.leave()
	var reply *api.RunReply
	var err error
	if fault := recovered(func() { reply, err = f.runOne(ctx, t) }); fault != nil {
		err = fault
	}
	f.tell(t.index, reply, err)
	t.pass()
}

func (f *flow) tell(index int, reply *api.RunReply, err error) {
	f.reporting <- struct{}{}
	defer f.reporting.leave()
	f.report(index, reply, err)
}

// recovered keeps one run's panic from ending the server, as the gateway does for a request's.
func recovered(do func()) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	do()
	return nil
}

// turnstile admits as many as its capacity, in the order that they came.
type turnstile chan struct{}

func (s turnstile) enter(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case s <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s turnstile) leave() { <-s }

func (s turnstile) pass(ctx context.Context) error {
	err := s.enter(ctx)
	if err == nil {
		s.leave()
	}
	return err
}

// bell remembers one ring, and needs a capacity of 1.
type bell chan struct{}

func (b bell) ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}
