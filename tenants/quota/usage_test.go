package quota

import (
	"strings"
	"testing"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/store/ledger"
	"github.com/rung/rung/store/ledger/ledgertest"
)

func TestUsageIsExactWhenAnswersAreLost(t *testing.T) {
	ledgertest.Each(t, func(t *testing.T, l ledger.Ledger) {
		o, clock := patient()
		nodes, c := startNodes(t, l, 2, o), callerWith(api.Quotas{})
		first := clock.now().UTC().Format(time.DateOnly)
		climbed := []api.Attempt{{Tier: api.Wasm, CPU: time.Second, Wall: 2 * time.Second}, {Tier: api.GVisor, CPU: time.Microsecond, Wall: time.Second}}
		nodes[0].lossy.Store(true)
		for range 3 {
			nodes[0].admits(c).Settle(climbed)
			if nodes[0].flushUsage(t.Context()) == nil {
				t.Fatal("no answer was lost")
			}
		}
		nodes[0].lossy.Store(false)
		equal(t, nodes[0].Close(), nil)
		nodes[1].admits(c).Settle(spent(time.Second))
		nodes[1].admits(c).Settle(nil)
		clock.Add(int64(day))
		second := clock.now().UTC().Format(time.DateOnly)
		nodes[1].admits(c).Settle(spent(time.Second))

		want := []api.UsageRow{
			{Day: first, Tenant: "acme", Tier: api.Wasm, Runs: 1, Climbs: 3, CPUSeconds: 4, RunSeconds: 7},
			{Day: first, Tenant: "acme", Tier: api.GVisor, Runs: 3, CPUSeconds: 0.000003, RunSeconds: 3},
			{Day: second, Tenant: "acme", Tier: api.Wasm, Runs: 1, CPUSeconds: 1, RunSeconds: 1},
		}
		for q, rows := range map[api.UsageQuery][]api.UsageRow{{}: want, {To: first}: want[:2], {From: second, Tenant: "acme"}: want[2:], {Tenant: "ac"}: {}} {
			report, err := nodes[1].Usage(t.Context(), q)
			equal(t, [...]any{report.Rows, err}, [...]any{rows, nil})
		}
	})
}

func TestTheDaysOfAQuery(t *testing.T) {
	now := time.Date(2026, 3, 1, 1, 0, 0, 0, time.FixedZone("east", 5*3600))
	days, _ := daysOf(api.UsageQuery{}, now)
	equal(t, [...]any{len(days), days[0], days[29]}, [...]any{30, "2026-01-30", "2026-02-28"})
	for q, field := range map[api.UsageQuery]string{
		{From: "2026-02-30"}: "from:", {To: "today"}: "to:", {From: "2026-03-01"}: "from: is after", {From: "0001-01-01"}: "from: is more",
	} {
		if _, err := daysOf(q, now); api.CodeOf(err) != api.CodeInvalidRequest || !strings.Contains(err.Error(), field) {
			t.Errorf("%+v gave %v", q, err)
		}
	}
}

func TestCSVKeepsTextText(t *testing.T) {
	for tenant, cell := range map[string]string{
		"acme-1": "acme-1", "=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@a": "'@a", " =1": "' =1", "＝1": "'＝1",
		"\t=1": "\uFFFD=1", "a\n\x1b[2J": "a\uFFFD\uFFFD[2J", `a",=1`: `"a"",=1"`,
	} {
		var out strings.Builder
		err := WriteCSV(&out, api.UsageReport{Rows: []api.UsageRow{{Day: "2026-01-02", Tenant: tenant, Tier: api.Wasm, Runs: 2, Climbs: 1, CPUSeconds: 1e-6, RunSeconds: 3}}})
		equal(t, err, nil)
		equal(t, out.String(), "day,tenant,tier,runs,climbs,cpu_seconds,run_seconds\n2026-01-02,"+cell+",wasm,2,1,0.000001,3.000000\n")
	}
}
