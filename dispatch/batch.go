package dispatch

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tenants"
)

const (
	// maxUnderWay bounds a batch's runs that have begun and not been reported.
	// All but a few of so many have climbed, and wait for a higher rung.
	maxUnderWay = 1024
	// maxEntriesUnderWay makes them fewer if the base has thousands of files and variables, which each may list anew.
	maxEntriesUnderWay = 1 << 20
	// maxSortedBytes bounds what is read of the base to sort runs into one line ahead of their turn,
	// since no quota counts that. An entry of a list costs about as much as entryBytes.
	maxSortedBytes, entryBytes = 32 << 20, 256
	// batchPatience is the least time that a batch's run stays in a rung's queue before it looks at other nodes.
	batchPatience = time.Minute
)

// BatchRequest is one authenticated call for many runs. Nothing in it is changed.
type BatchRequest struct {
	// ID starts each run's id, which ends in its index.
	ID     string
	Caller *tenants.Caller
	// Pin is the X-Rung-Tier header as it came, or "".
	Pin  string
	Body *api.BatchRequest
}

// Batch is a request that has passed the checks that concern all of its runs.
type Batch struct {
	*Dispatcher
	BatchRequest
	base base
}

// NewBatch checks a batch, and runs nothing. One that it refuses is counted and recorded as one run would be.
func (d *Dispatcher) NewBatch(ctx context.Context, req BatchRequest) (*Batch, error) {
	b, began := &Batch{Dispatcher: d, BatchRequest: req}, time.Now()
	err := b.check(ctx)
	if err == nil {
		return b, nil
	}
	if d.meter != nil {
		_, overQuota := d.meter.Count(ctx, req.Caller, false)
		err = cmp.Or(overQuota, err)
	}
	(&run{Dispatcher: d}).record(ctx, Request{ID: req.ID, Caller: req.Caller, Body: &req.Body.Base}, began, nil, err)
	return nil, err
}

func (b *Batch) check(ctx context.Context) error {
	pin, err := parsePin(b.Pin)
	switch runs := len(b.Body.Runs); {
	case err != nil:
		return err
	case runs == 0:
		return invalid("runs", `is missing or empty; send a list such as [{"code": "1"}, {"code": "2"}]`)
	case runs > api.MaxBatchRuns:
		return api.Errorf(api.CodeTooLarge, "runs: has %d entries; send at most %d in each batch", runs, api.MaxBatchRuns)
	case b.Body.Concurrency < 0:
		return invalid("concurrency", "%d is negative; give at least 1, or leave it out", b.Body.Concurrency)
	}
	if b.base, err = b.baseOf(b.Caller, b.Body); err != nil {
		if refusal, ok := errors.AsType[*api.Error](err); ok {
			return api.Errorf(refusal.Code, "base.%s", strings.Replace(refusal.Message, "raise limits.", "raise the tenant's limits.", 1))
		}
		return err
	}
	if err := b.base.permit(b.Caller, pin); err != nil || b.meter == nil {
		return err
	}
	return b.meter.CheckCPU(ctx, b.Caller)
}

func (b *Batch) mostUnderWay() int {
	entries := 1 + len(b.Body.Base.Files) + len(b.Body.Base.Env)
	return min(cmp.Or(b.Body.Concurrency, maxUnderWay), maxUnderWay, maxEntriesUnderWay/entries)
}

// mostInLine is how many runs may wait in one line before the sorting of the rest waits too.
func (b *Batch) mostInLine() int {
	base := &b.Body.Base
	size := 1 + len(base.Code) + entryBytes*(len(base.Files)+len(base.Secrets)+len(base.Packages))
	if base.Network != nil {
		size += entryBytes * len(base.Network.Allow)
	}
	for _, arg := range base.Args {
		size += entryBytes + len(arg)
	}
	for _, values := range []map[string]string{base.Env, base.SealedSecrets} {
		for name, value := range values {
			size += entryBytes + len(name) + len(value)
		}
	}
	return max(maxSortedBytes/size, 1)
}

// request is the single run that an index stands for.
func (b *Batch) request(caller *tenants.Caller, index int) Request {
	return Request{ID: b.ID + "_" + strconv.Itoa(index), Caller: caller, Pin: b.Pin, Body: b.base.under(&b.Body.Runs[index])}
}

// current is the caller as it is now, since a batch can outlast a change of policy.
func (b *Batch) current() (*tenants.Caller, error) {
	if b.tenants == nil {
		return b.Caller, nil
	}
	return b.tenants.Current(b.Caller.Key.ID)
}

// admitInBatch is admit, with the program from decode, which may be nil.
func (r *run) admitInBatch(req Request, decode func(*api.RunRequest) error) (err error) {
	r.pin, _ = parsePin(req.Pin) // NewBatch has checked it.
	ceilings := req.Caller.Ceilings()
	if err := cmp.Or(checkNoSession(req.Body), check(req.Body, ceilings)); err != nil {
		return err
	}
	limits := &req.Body.Limits
	limits.QueueTimeoutMS = min(max(limits.QueueTimeoutMS, batchPatience.Milliseconds()), ceilings.QueueTimeoutMS)
	r.body = withDefaults(*req.Body, req.Caller)
	if err := r.checkLanguage(r.body.Language, r.body.Image); err != nil {
		return err
	}
	if decode != nil {
		if err := decode(&r.body); err != nil {
			return err
		}
	}
	return r.classify(req)
}

// likelyRung says where a run will start, or gives "" for one that will be refused.
func (b *Batch) likelyRung(index int) api.Tier {
	r := &run{Dispatcher: b.Dispatcher}
	if r.admitInBatch(b.request(b.Caller, index), nil) != nil {
		return ""
	}
	s, _ := r.first(r.rungs)
	return s.name
}

// runOne is Dispatcher.Run, for a run that its tenant's quotas have admitted.
func (b *Batch) runOne(ctx context.Context, t *turn) (reply *api.RunReply, err error) {
	r, req, began := &run{Dispatcher: b.Dispatcher, turn: t}, b.request(t.caller, t.index), time.Now()
	if err = t.refusal; err == nil {
		reply, err = b.carryOut(ctx, r, req)
	}
	if err != nil {
		err = blameRevocation(ctx, err)
	} else {
		b.noteRevocation(ctx, reply)
	}
	r.record(ctx, req, began, reply, err)
	return reply, err
}

func (b *Batch) carryOut(ctx context.Context, r *run, req Request) (*api.RunReply, error) {
	if b.meter != nil {
		defer func() {
			r.turn.ticket.Settle(r.attempts)
			r.turn.quota.freed.ring()
		}()
	}
	err := r.admitInBatch(req, func(body *api.RunRequest) (err error) {
		r.program, err = b.base.programOf(&b.Body.Runs[r.turn.index], body)
		return err
	})
	if err != nil {
		return nil, err
	}
	// Alone, it would climb before its timeout. That the batch fills the higher rung mustn't cost it that.
	req.Graded = r.spec.Limits.Timeout() > b.budget
	return r.carry(ctx, req)
}
