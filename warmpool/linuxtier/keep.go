package linuxtier

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/image"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/warmpool"
	"github.com/rung/rung/warmpool/linuxtier/internal/saved"
)

// slowestDisk is the bytes a second that a resume is given time for.
const slowestDisk = 20 << 20

var _ tiers.Keeper = (*Tier)(nil)

// Open implements tiers.Keeper.
func (t *Tier) Open(ctx context.Context, spec tiers.Spec) (tiers.Box, error) {
	s, err := t.acquire(ctx, spec, true)
	if err != nil {
		return nil, err
	}
	defer t.queue.Leave(spec.Tenant)
	if err := s.begin(ctx); err != nil {
		s.engine.pool.Retire(s.guest)
		return nil, cmp.Or(ctx.Err(), s.refusal(err))
	}
	b := newBox(t, s.engine, s.guest, spec, s.info, 0)
	patient, cancel := context.WithTimeout(ctx, s.engine.traits.Patience)
	defer cancel()
	if err := s.guest.client.Keep(patient, spec.Limits); err != nil {
		b.Close()
		if ctx.Err() != nil || api.CodeOf(err) != "" {
			return nil, cmp.Or(ctx.Err(), err)
		}
		return nil, s.lost(err)
	}
	b.attend(s.guest.client)
	return b, nil
}

// firstLanguage is the one whose runner a Box starts with.
func firstLanguage(img *image.Image, spec tiers.Spec) string {
	if spec.Language == "" && img.Runtimes[api.Python] == "" {
		return api.Bash
	}
	return cmp.Or(spec.Language, api.Python)
}

// Resume implements tiers.Keeper.
func (t *Tier) Resume(ctx context.Context, spec tiers.Spec, dir string, fork bool) (tiers.Box, error) {
	e, status := t.serving()
	if e == nil {
		return nil, t.unavailable(status.Reason)
	}
	img, err := t.image(e, spec.Image)
	if api.CodeOf(err) == api.CodeNotFound {
		return nil, saved.Stale("its image has been removed")
	} else if err != nil {
		return nil, err
	}
	record, err := saved.Read(dir)
	if err == nil {
		err = record.Suits(e.origin(img))
	}
	if err != nil {
		return nil, t.resumeFailed(ctx, err)
	}
	if err := t.queue.Enter(ctx, spec.Tenant, spec.Limits.QueueTimeout()); err != nil {
		return nil, err
	}
	defer t.queue.Leave(spec.Tenant)

	record.Prefetch(dir)
	limits := outerLimits(spec.Limits, record.LayerBytes, true)
	plan := Plan{Image: img, Size: Size{record.MemoryMB, record.CPUs}, Kept: true, Limits: &limits}
	from := source{dir: dir, fork: fork, patience: time.Duration(record.Bytes()/slowestDisk) * time.Second}
	g, err := e.pool.Adopt(ctx, func(ctx context.Context) (*guest, error) { return e.resume(ctx, plan, from) })
	if err != nil {
		return nil, t.resumeFailed(ctx, err)
	}
	name, _ := runtimeName(img, firstLanguage(img, spec))
	b := newBox(t, e, g, spec, tiers.Info{Runtime: name}, record.LayerBytes)
	g.client.SetLimits(spec.Limits)
	if err := g.machine.Limit(limits); err != nil {
		b.Close()
		return nil, t.resumeFailed(ctx, err)
	}
	b.attend(g.client)
	return b, nil
}

// resume blames the state only if its machine fails twice, and a clean one of its size starts in between.
func (e *engine) resume(ctx context.Context, plan Plan, from source) (*guest, error) {
	suspect := func(err error) bool {
		_, silent := errors.AsType[silence](err)
		return silent && ctx.Err() == nil && !errors.Is(err, errLate) && !isFull(err)
	}
	g, err := e.launch(ctx, plan, from)
	if !suspect(err) {
		return g, err
	}
	clean, cleanErr := e.launch(ctx, Plan{Image: plan.Image, Size: plan.Size}, source{})
	if cleanErr != nil {
		return nil, err
	}
	clean.Destroy()
	if g, err = e.launch(ctx, plan, from); suspect(err) {
		e.log.Error("a saved sandbox doesn't start", "dir", from.dir, "error", err)
		return nil, saved.Stale("its sandbox doesn't start, and so seems to be damaged")
	}
	return g, err
}

func (t *Tier) resumeFailed(ctx context.Context, err error) error {
	switch {
	case errors.Is(err, tiers.ErrStale):
		return err
	case ctx.Err() != nil:
		return ctx.Err()
	case t.ctx.Err() != nil || errors.Is(err, warmpool.ErrClosed):
		return t.unavailable(shuttingDown)
	}
	t.options.Log.Error("a saved sandbox can't be resumed for now", "tier", t.name, "error", err)
	return t.unavailable(public(fmt.Sprint("the session can't be resumed for now: ", advise(err))))
}

// origin names no folder, so that states outlive a move of the server's.
func (e *engine) origin(img *image.Image) saved.Origin {
	return saved.Origin{Backend: e.traits.Key, Agent: e.site.AgentHash, Image: img.Digest, Host: hostIdentity()}
}
