package cli

import (
	"reflect"
	"strings"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

func TestDoctorNamesAStandInOnlyWhereItApplies(t *testing.T) {
	ready := tiers.Status{TierStatus: api.TierStatus{Available: true}}
	loose := tiers.Status{TierStatus: api.TierStatus{Available: true, Unenforced: []string{"memory_mb"}}}
	emulated := tiers.Status{TierStatus: api.TierStatus{Available: true, StandIn: api.StandInEmulated}}
	lacking, notYet := tiers.Status{Lacking: true}, tiers.Status{}
	for i, c := range []struct {
		allowed    bool
		gvisor, vm tiers.Status
		want       string
	}{
		{false, ready, lacking, "none"}, {true, ready, lacking, "gvisor"}, {true, ready, ready, "none"},
		{true, ready, notYet, "none"}, {true, loose, lacking, "none"}, {true, notYet, lacking, "none"}, {false, ready, emulated, "emulated"},
	} {
		if got := standIns(c.allowed, c.gvisor, c.vm); !strings.HasPrefix(got, c.want) {
			t.Errorf("case %d gave %q, want %s", i, got, c.want)
		}
	}
	want := [][]string{{"gvisor", "ready"}, {"", "not enforced: memory_mb"}}
	if got := diagnosis(api.GVisor, loose.TierStatus); !reflect.DeepEqual(got, want) {
		t.Errorf("got %q", got)
	}
}
