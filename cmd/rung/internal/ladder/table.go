package ladder

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/rung/rung/api"
	"github.com/rung/rung/cmd/rung/internal/settings"
	"github.com/rung/rung/image"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/wasm"
)

func table(s settings.Ladder, images *image.Store, log *slog.Logger) Ladder {
	return append(Ladder{wasmRung(s, images, log)}, linuxRungs(s, images, log)...)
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
