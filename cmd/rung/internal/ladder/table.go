package ladder

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/rung/rung/api"
	"github.com/rung/rung/cmd/rung/internal/settings"
	"github.com/rung/rung/gvisor"
	"github.com/rung/rung/image"
	"github.com/rung/rung/microvm"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/warmpool/linuxtier"
	"github.com/rung/rung/wasm"
)

func table(s settings.Ladder, images *image.Store, log *slog.Logger) Ladder {
	return Ladder{
		wasmRung(s, images, log),
		needingImage(gvisorRung(s, images, log), images),
		needingImage(microVMRung(s, images, log), images),
	}
}

func wasmRung(s settings.Ladder, images *image.Store, log *slog.Logger) Rung {
	o := wasm.Options{
		CacheDir: s.CacheDir, Python: s.PythonEngine,
		Slots: int(s.WasmSlots), QueueDepth: int(s.QueueDepth), MaxWorkers: int(s.WasmWorkers), Log: log,
	}
	return Rung{
		Name: api.Wasm,
		Check: func(context.Context) (status tiers.Status) {
			if python, err := wasm.Check(o); err != nil {
				status.Reason = err.Error()
			} else {
				status.Available, status.Backend = true, describe(python, images)
			}
			return status
		},
		Setup: func(ctx context.Context, progress func(string)) error { return wasm.Setup(ctx, o, progress) },
		Open: func(ctx context.Context, progress func(string)) (tiers.Tier, error) {
			return wasm.New(ctx, o, progress)
		},
	}
}

// describe says which Python serves on Wasm, and why if it isn't the default image's.
func describe(python wasm.Python, images *image.Store) string {
	text := fmt.Sprintf("wazero, with the %s Python engine (%s)", python.Engine, python.Runtime)
	if python.Why != "" {
		return text + "\n" + python.Why
	}
	if img, err := images.Describe(api.DefaultImage); err == nil && img.Runtimes[api.Python] != python.Runtime {
		return text + "\nthe default image has " + img.Runtimes[api.Python] + "; delete the older from the cache, and run `rung setup`"
	}
	return text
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
