package ladder

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/warmpool/linuxtier"
)

func TestSetupFailsOnlyForARungThatTheHostCanRun(t *testing.T) {
	ending := func(name api.Tier, err error) Rung {
		return Rung{Name: name, Setup: func(_ context.Context, progress func(string)) error {
			progress("building")
			return err
		}}
	}
	var said []string
	err := Ladder{
		ending("broken", errors.New("the disk is full")), ending("lacking", linuxtier.Lack(errors.New("no KVM"))), ending("good", nil),
	}.Setup(t.Context(), func(tier api.Tier, step string) { said = append(said, string(tier)+" "+step) })
	if err == nil || err.Error() != "broken: the disk is full" {
		t.Errorf("got %v", err)
	}
	want := []string{"broken building", "broken failed", "lacking building", "lacking skipped: no KVM", "good building", "good ready"}
	if !slices.Equal(said, want) {
		t.Errorf("it said %q", said)
	}
}
