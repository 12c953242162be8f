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
	"github.com/rung/rung/tiers"
)

// Rung is the three things that the commands do with a rung.
type Rung struct {
	Name api.Tier
	// Check says whether the rung is ready, and installs nothing.
	Check func(ctx context.Context) tiers.Status
	// Setup installs what is missing.
	Setup func(ctx context.Context, progress func(string)) error
	// Open starts the rung, and installs what is missing. Only Wasm waits for that.
	Open func(ctx context.Context, progress func(string)) (tiers.Tier, error)
}

// Ladder is the rungs that are switched on, lowest first.
type Ladder []Rung

// New wires the rungs to their settings. It starts nothing.
func New(s settings.Ladder, log *slog.Logger) Ladder {
	return slices.DeleteFunc(table(s, log), func(r Rung) bool { return !slices.Contains(s.Tiers, r.Name) })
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
		lacking, fault := r.setupIfPossible(ctx, say)
		switch {
		case ctx.Err() != nil:
			return errors.New("interrupted; run `rung setup` again to go on")
		case lacking != "":
			say("skipped: " + lacking)
		case fault != nil:
			say("failed")
			err = errors.Join(err, fmt.Errorf("%s: %w", r.Name, fault))
		default:
			say("ready")
		}
	}
	return err
}

// setupIfPossible returns why the host can't run the rung, or else how its set-up ended.
func (r Rung) setupIfPossible(ctx context.Context, progress func(string)) (lacking string, err error) {
	if status := r.Check(ctx); status.Lacking {
		return status.Reason, nil
	}
	if err = r.Setup(ctx, progress); err != nil {
		// Some lacks show only once there is something to start, as with a /dev/kvm that opens and doesn't work.
		if status := r.Check(ctx); status.Lacking {
			return status.Reason, nil
		}
	}
	return "", err
}
