//go:build !linux

package ladder

import (
	"context"
	"errors"
	"log/slog"

	"github.com/rung/rung/api"
	"github.com/rung/rung/cmd/rung/internal/settings"
	"github.com/rung/rung/image"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/warmpool/linuxtier"
)

const needsLinux = "it needs Linux; run Rung on a Linux host or in a Linux VM"

func linuxRungs(settings.Ladder, *image.Store, *slog.Logger) Ladder {
	return Ladder{absent(api.GVisor).rung(), absent(api.MicroVM).rung()}
}

// absent is a rung that this system can't have.
type absent api.Tier

func (a absent) rung() Rung {
	return Rung{
		Name:  a.Name(),
		Check: func(context.Context) tiers.Status { return a.Status() },
		Setup: func(context.Context, func(string)) error { return linuxtier.Lack(errors.New(needsLinux)) },
		Open:  func(context.Context, func(string)) (tiers.Tier, error) { return a, nil },
	}
}

func (a absent) Name() api.Tier { return api.Tier(a) }
func (absent) Close() error     { return nil }

func (absent) Status() tiers.Status {
	return tiers.Status{Lacking: true, TierStatus: api.TierStatus{Reason: needsLinux}}
}

func (a absent) Acquire(context.Context, tiers.Spec) (tiers.Sandbox, error) {
	return nil, api.Errorf(api.CodeTierUnavailable, "the %s rung isn't available: %s", a, needsLinux)
}
