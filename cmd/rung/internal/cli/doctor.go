package cli

import (
	"errors"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rung/rung/api"
	"github.com/rung/rung/cmd/rung/internal/ladder"
	"github.com/rung/rung/cmd/rung/internal/settings"
	"github.com/rung/rung/internal/confine"
	"github.com/rung/rung/tiers"
)

func doctorCommand() *cobra.Command {
	return withJSON(leaf("doctor", "Check this host's rungs, Redis and peers, and say what mends each", onHost(doctor)))
}

func doctor(cmd *cobra.Command, s *settings.Server, _ []string) error {
	found := map[api.Tier]tiers.Status{}
	for _, tier := range api.Ladder() {
		found[tier] = tiers.Status{Lacking: true, TierStatus: api.TierStatus{Reason: "switched off; add it to RUNG_TIERS"}}
	}
	for _, rung := range ladder.New(s.Ladder, logger(cmd, s)) {
		found[rung.Name] = rung.Check(cmd.Context())
	}
	var shared checkup
	shared.examine(cmd.Context(), s)
	if err := cmd.Context().Err(); err != nil {
		return err
	}

	node := api.Node{ID: s.Node, Zone: api.Zone(s.Zone), Tiers: map[api.Tier]api.TierStatus{}}
	var rows [][]string
	anyReady := false
	for _, tier := range api.Ladder() {
		node.Tiers[tier] = found[tier].TierStatus
		anyReady = anyReady || found[tier].Available
		rows = append(rows, diagnosis(tier, found[tier].TierStatus)...)
		if tier == api.Wasm && confine.Shortfall != "" {
			rows = append(rows, []string{"", "not confined: " + confine.Shortfall})
		}
	}
	running := "not running"
	if url, err := s.DataDir.URL(); err == nil {
		running = url + " (`rung capacity` shows its live state)"
	}
	rows = append(rows,
		[]string{"stand-ins", standIns(s.GVisorForMicroVM, found[api.GVisor], found[api.MicroVM])},
		[]string{"server", running}, []string{"data", string(s.DataDir)}, []string{"cache", s.CacheDir})
	if !anyReady && len(s.Tiers) > 0 {
		shared.faults = append(shared.faults, errors.New("no rung is ready"))
	}
	return errors.Join(show(cmd, node, append(rows, shared.rows...)), errors.Join(shared.faults...))
}

func diagnosis(tier api.Tier, status api.TierStatus) [][]string {
	var rows [][]string
	for line := range strings.SplitSeq(verdict(status), "\n") {
		rows = append(rows, []string{"", line})
	}
	rows[0][0] = string(tier)
	if len(status.Unenforced) > 0 {
		rows = append(rows, []string{"", "not enforced: " + list(status.Unenforced)})
	}
	return rows
}

func verdict(status api.TierStatus) string {
	switch {
	case !status.Available:
		return "not ready: " + status.Reason
	case status.Backend != "":
		return "ready: " + status.Backend
	}
	return "ready"
}

// standIns says what becomes of the runs that need a microVM.
func standIns(gvisorAllowed bool, gvisor, vm tiers.Status) string {
	const allowed = "RUNG_GVISOR_FOR_MICROVM is set, but "
	switch {
	case vm.StandIn == api.StandInEmulated:
		return "emulated: RUNG_ALLOW_EMULATED_VM runs VMs without KVM, which is no security boundary"
	case !gvisorAllowed && vm.Lacking && runtime.GOOS == "linux":
		return "none: RUNG_GVISOR_FOR_MICROVM or, for development, RUNG_ALLOW_EMULATED_VM would take the microVMs' place"
	case !gvisorAllowed:
		return "none"
	case !vm.Lacking:
		return "none: " + allowed + "this host may run real microVMs"
	case !gvisor.Available:
		return "none: " + allowed + "gvisor isn't ready"
	case len(gvisor.Unenforced) > 0:
		return "none: " + allowed + "gvisor can't enforce every limit here"
	}
	return "gvisor: RUNG_GVISOR_FOR_MICROVM runs what needs a microVM on gVisor"
}
