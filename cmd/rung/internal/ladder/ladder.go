// Package ladder opens, sets up and checks the rungs that the settings name.
package ladder

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/rung/rung/api"
	"github.com/rung/rung/cmd/rung/internal/settings"
	"github.com/rung/rung/image"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/warmpool/linuxtier"
)

// Rung is the three things that the commands do with a rung.
type Rung struct {
	Name api.Tier
	// Check says whether the rung is ready, and installs nothing.
	Check func(ctx context.Context) tiers.Status
	// Setup installs what is missing. linuxtier.IsLack tells a host that can't run the rung.
	Setup func(ctx context.Context, progress func(string)) error
	// Open starts the rung, and installs what is missing. Only Wasm waits for that.
	Open func(ctx context.Context, progress func(string)) (tiers.Tier, error)
}

// Ladder is the rungs that are switched on, lowest first.
type Ladder []Rung

// New wires the rungs to their settings. It starts nothing.
func New(s settings.Ladder, log *slog.Logger) Ladder {
	return WithImages(s, image.Open(s.CacheDir, string(s.DataDir)), log)
}

// WithImages is New, on a given image store.
func WithImages(s settings.Ladder, images *image.Store, log *slog.Logger) Ladder {
	return slices.DeleteFunc(table(s, images, log), func(r Rung) bool { return !slices.Contains(s.Tiers, r.Name) })
}

// Open starts every rung. The caller closes them.
func (l Ladder) Open(ctx context.Context, progress func(api.Tier, string)) ([]tiers.Tier, error) {
	var open []tiers.Tier
	for _, r := range l {
		tier, err := r.Open(ctx, func(step string) { progress(r.Name, step) })
		if err != nil {
			return nil, errors.Join(fmt.Errorf("%s: %w", r.Name, err), Close(open))
		}
		open = append(open, tier)
	}
	return open, nil
}

// Close closes open rungs, the last first.
func Close(open []tiers.Tier) (err error) {
	for _, tier := range slices.Backward(open) {
		err = errors.Join(err, tier.Close())
	}
	return err
}

// Setup prepares every rung that this host can run. One's failure doesn't stop the rest.
func (l Ladder) Setup(ctx context.Context, progress func(api.Tier, string)) (err error) {
	for _, r := range l {
		say := func(step string) { progress(r.Name, step) }
		switch fault := r.Setup(ctx, say); {
		case ctx.Err() != nil:
			return errors.New("interrupted; run `rung setup` again to go on")
		case linuxtier.IsLack(fault):
			say("skipped: " + fault.Error())
		case fault != nil:
			say("failed")
			err = errors.Join(err, fmt.Errorf("%s: %w", r.Name, fault))
		default:
			say("ready")
		}
	}
	return err
}
