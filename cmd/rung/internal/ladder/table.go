package ladder

import (
	"context"
	"log/slog"

	"github.com/rung/rung/api"
	"github.com/rung/rung/cmd/rung/internal/settings"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/wasm"
)

func table(s settings.Ladder, log *slog.Logger) Ladder {
	return Ladder{wasmRung(s, log)}
}

func wasmRung(s settings.Ladder, log *slog.Logger) Rung {
	o := wasm.Options{
		CacheDir: s.CacheDir, Slots: int(s.WasmSlots), QueueDepth: int(s.QueueDepth), MaxWorkers: int(s.WasmWorkers), Log: log,
	}
	return Rung{
		Name: api.Wasm,
		Check: func(context.Context) (status tiers.Status) {
			if err := wasm.Check(o); err != nil {
				status.Reason = err.Error()
			}
			status.Available = status.Reason == ""
			return status
		},
		Setup: func(ctx context.Context, progress func(string)) error { return wasm.Setup(ctx, o, progress) },
		Open: func(ctx context.Context, progress func(string)) (tiers.Tier, error) {
			return wasm.New(ctx, o, progress)
		},
	}
}
