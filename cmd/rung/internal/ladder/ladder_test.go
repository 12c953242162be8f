package ladder

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

// scripted is a rung whose checks find it lacking or not, in turn, and whose set-up ends with err.
func scripted(name api.Tier, err error, lacking ...bool) Rung {
	return Rung{
		Name: name,
		Check: func(context.Context) (status tiers.Status) {
			status.Reason, status.Lacking, lacking = "no KVM", lacking[0], lacking[1:]
			return status
		},
		Setup: func(_ context.Context, progress func(string)) error {
			progress("building")
			return err
		},
	}
}

func TestSetupFailsOnlyForARungThatTheHostCanRun(t *testing.T) {
	full := errors.New("the disk is full")
	var said []string
	err := Ladder{
		scripted("broken", full, false, false),
		scripted("lacking", nil, true),
		scripted("found-lacking", errors.New("the canary hung"), false, true),
		scripted("good", nil, false),
	}.Setup(t.Context(), func(tier api.Tier, step string) { said = append(said, string(tier)+" "+step) })
	if err == nil || err.Error() != "broken: the disk is full" {
		t.Errorf("got %v", err)
	}
	want := []string{
		"broken building", "broken failed", "lacking skipped: no KVM",
		"found-lacking building", "found-lacking skipped: no KVM", "good building", "good ready",
	}
	if !slices.Equal(said, want) {
		t.Errorf("it said %q", said)
	}
}
