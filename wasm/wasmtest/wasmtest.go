// Package wasmtest gives tests the real Wasm rung. Their TestMain must call wasm.ServeIfWorker.
package wasmtest

import (
	"errors"
	"testing"

	"github.com/rung/rung/tiers"
	"github.com/rung/rung/tiers/tiertest"
	"github.com/rung/rung/wasm"
)

// New returns a rung that is closed when the test ends. Its Python is the tuned engine, if that is built.
func New(t testing.TB) tiers.Tier {
	t.Helper()
	return open(t, wasm.Options{})
}

// On is New, with Python on one engine. It doesn't build the tuned one.
func On(t testing.TB, python wasm.PythonEngine) tiers.Tier {
	t.Helper()
	if python == wasm.Tuned && wasm.Installed(wasm.Options{}) != wasm.Tuned {
		tiertest.Missing(t, errors.New("the tuned Python engine isn't built; run `rung setup`"))
	}
	return open(t, wasm.Options{Python: python})
}

func open(t testing.TB, options wasm.Options) tiers.Tier {
	t.Helper()
	if err := wasm.Setup(t.Context(), options, nil); err != nil {
		tiertest.Missing(t, err)
	}
	tier, err := wasm.New(t.Context(), options, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = tier.Close() })
	return tier
}

// Setting keeps a test's server, on the usual cache, from building the tuned engine. It serves if it is there.
func Setting() string {
	if wasm.Installed(wasm.Options{}) == wasm.Tuned {
		return "RUNG_PYTHON_ENGINE=auto"
	}
	return "RUNG_PYTHON_ENGINE=stock"
}
