package wasm_test

import (
	"os"
	"testing"

	"github.com/rung/rung/tiers/tiertest"
	"github.com/rung/rung/wasm"
	"github.com/rung/rung/wasm/wasmtest"
)

func TestMain(m *testing.M) {
	wasm.ServeIfWorker()
	os.Exit(m.Run())
}

func TestConformance(t *testing.T) { tiertest.Conform(t, wasmtest.New(t)) }
