package linuxtier

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/image"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/warmpool"
)

const shuttingDown = "the server is shutting down"

// Acquire implements tiers.Tier.
func (t *Tier) Acquire(ctx context.Context, spec tiers.Spec) (tiers.Sandbox, error) {
	s, err := t.acquire(ctx, spec, false)
	if err != nil {
		return nil, err
	}
	return s, nil
}

// acquire takes a slot, and a guest for one run or to be kept.
func (t *Tier) acquire(ctx context.Context, spec tiers.Spec, kept bool) (*sandbox, error) {
	e, status := t.serving()
	if e == nil {
		return nil, t.unavailable(status.Reason)
	}
	img, err := t.image(e, spec.Image)
	if err != nil {
		return nil, err
	}
	anyLanguage := kept && spec.Language == ""
	if anyLanguage {
		spec.Language = firstLanguage(img, spec)
	}
	runtimeName, err := runtimeName(img, spec.Language)
	if err != nil && !anyLanguage {
		return nil, err
	}
	plan := Plan{Image: img, Kept: kept && e.traits.KeptApart}
	if plan.Size, err = e.backend.Size(contents(spec.Limits, spec.LayerBytes, kept)); err != nil {
		return nil, err
	}
	rt := warmpool.KindOf(t.name, spec).Runtime

	deadline := time.Now().Add(spec.Limits.QueueTimeout())
	if err := t.queue.Enter(ctx, spec.Tenant, spec.Limits.QueueTimeout()); err != nil {
		return nil, err
	}
	s := &sandbox{tier: t, engine: e, template: e.template(plan, rt, false), spec: spec, kept: kept, info: tiers.Info{Runtime: runtimeName}}
	if s.info.Warm, err = s.take(ctx, deadline); err != nil {
		t.queue.Leave(spec.Tenant)
		return nil, err
	}
	return s, nil
}

func (t *Tier) image(e *engine, name string) (*image.Image, error) {
	if cmp.Or(name, api.DefaultImage) == api.DefaultImage {
		return e.image, nil
	}
	img, err := t.options.Images.Get(name)
	if err != nil && api.CodeOf(err) == "" {
		e.log.Error("an image can't be read", "image", name, "error", err)
		return nil, t.unavailable(public(err.Error()))
	}
	return img, err
}

// runtimeName names the interpreter of a language, or refuses one that the image lacks.
func runtimeName(img *image.Image, language string) (string, error) {
	if language == api.TypeScript {
		language = api.JavaScript
	}
	if name, ok := img.Runtimes[language]; ok {
		return name, nil
	}
	if _, ok := img.Languages[language]; ok {
		return language, nil
	}
	return "", api.Errorf(api.CodeTierUnsuitable, "the image %q can't run %q; choose an image that has it", img.Name, language)
}

// take gets the sandbox a guest by the deadline, and says whether that was ready.
func (s *sandbox) take(ctx context.Context, deadline time.Time) (warm bool, err error) {
	patient, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	g, warm, err := s.engine.pool.Take(patient, s.template, s.spec.Tenant)
	switch {
	case err == nil:
		s.guest = g
		return warm, nil
	case api.CodeOf(err) != "":
		return false, err
	case ctx.Err() != nil:
		return false, ctx.Err()
	case errors.Is(err, warmpool.ErrClosed):
		return false, s.tier.unavailable(shuttingDown)
	case patient.Err() != nil:
		return false, warmpool.Overloaded(s.tier.name, "had no sandbox ready within limits.queue_timeout_ms")
	}
	return false, s.tier.unavailable(public("a sandbox can't be started: " + advise(err).Error()))
}

func (t *Tier) unavailable(reason string) error {
	return api.Errorf(api.CodeTierUnavailable, "the %s rung is unavailable: %s", t.name, reason)
}
