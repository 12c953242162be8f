// Package wasmtest gives tests the real Wasm rung. Their TestMain must call wasm.ServeIfWorker.
package wasmtest

import (
	"testing"

	"github.com/rung/rung/tiers"
	"github.com/rung/rung/tiers/tiertest"
	"github.com/rung/rung/wasm"
)

// New returns a rung that is closed when the test ends.
func New(t testing.TB) tiers.Tier {
	t.Helper()
	if err := wasm.Setup(t.Context(), wasm.Options{}, nil); err != nil {
		tiertest.Missing(t, err)
	}
	tier, err := wasm.New(t.Context(), wasm.Options{}, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = tier.Close() })
	return tier
}
