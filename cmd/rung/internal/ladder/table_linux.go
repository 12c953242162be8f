package ladder

import (
	"context"
	"log/slog"

	"github.com/rung/rung/api"
	"github.com/rung/rung/cmd/rung/internal/settings"
	"github.com/rung/rung/gvisor"
	"github.com/rung/rung/image"
	"github.com/rung/rung/microvm"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/warmpool/linuxtier"
)

func linuxRungs(s settings.Ladder, images *image.Store, log *slog.Logger) Ladder {
	return Ladder{needingImage(gvisorRung(s, images, log), images), needingImage(microVMRung(s, images, log), images)}
}

func gvisorRung(s settings.Ladder, images *image.Store, log *slog.Logger) Rung {
	o := gvisor.Options{Options: linuxOptions(s, s.GVisorSlots, images, log), Runsc: s.Runsc}
	return Rung{
		Name:  api.GVisor,
		Check: func(ctx context.Context) tiers.Status { return gvisor.Check(ctx, o) },
		Setup: func(ctx context.Context, progress func(string)) error { return gvisor.Setup(ctx, o, progress) },
		Open:  func(context.Context, func(string)) (tiers.Tier, error) { return gvisor.New(o), nil },
	}
}

func microVMRung(s settings.Ladder, images *image.Store, log *slog.Logger) Rung {
	o := microvm.Options{
		Options: linuxOptions(s, s.MicroVMSlots, images, log), VMM: s.VMM, AllowEmulated: s.AllowEmulatedVM,
		FirecrackerPath: s.Firecracker, JailerPath: s.Jailer, BootTimeout: s.VMBootTimeout,
	}
	return Rung{
		Name:  api.MicroVM,
		Check: func(ctx context.Context) tiers.Status { return microvm.Check(ctx, o) },
		Setup: func(ctx context.Context, progress func(string)) error { return microvm.Setup(ctx, o, progress) },
		Open:  func(context.Context, func(string)) (tiers.Tier, error) { return microvm.New(o), nil },
	}
}

func linuxOptions(s settings.Ladder, slots settings.Count, images *image.Store, log *slog.Logger) linuxtier.Options {
	return linuxtier.Options{
		CacheDir: s.CacheDir, StateDir: s.DataDir.StatePath(), AgentPath: s.Agent, Images: images,
		Slots: int(slots), QueueDepth: int(s.QueueDepth), MemoryBudgetMB: int64(s.PoolMB), Log: log,
	}
}

// needingImage has a host that can't build the default image lack the rung, so
// that doctor names the missing tools and setup spends no minutes on the rest.
func needingImage(r Rung, images *image.Store) Rung {
	lack := func() error {
		missing := image.CheckTools()
		if missing == nil {
			return nil
		}
		if _, err := images.Get(api.DefaultImage); err == nil {
			return nil
		}
		return linuxtier.Lack(missing)
	}
	check, setup := r.Check, r.Setup
	r.Check = func(ctx context.Context) tiers.Status {
		if err := lack(); err != nil {
			return tiers.Status{Lacking: true, TierStatus: api.TierStatus{Reason: err.Error()}}
		}
		return check(ctx)
	}
	r.Setup = func(ctx context.Context, progress func(string)) error {
		if err := lack(); err != nil {
			return err
		}
		return setup(ctx, progress)
	}
	return r
}
