package gvisor_test

import (
	"testing"

	"github.com/rung/rung/gvisor"
	"github.com/rung/rung/gvisor/gvisortest"
	"github.com/rung/rung/tiers/tiertest"
)

func TestConformance(t *testing.T) {
	tier := gvisortest.New(t)
	tiertest.Conform(t, tier)
	tiertest.Linux(t, tier)
}

func TestAColdRunNeedsNoAgent(t *testing.T) {
	gvisortest.New(t)
	cold, err := gvisor.NewCold(t.Context(), gvisortest.Options(t))
	if err != nil {
		t.Fatal(err)
	}
	out, err := cold.Run(t.Context(), []byte("in"), "sh", "-c", "cat >f; cat $PWD/f; id -u")
	if err != nil || string(out) != "in1000\n" {
		t.Errorf("got %q, %v", out, err)
	}
}
