package quota

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/store/ledger"
	"github.com/rung/rung/tenants"
)

func TestRunsThatCanWaitLeaveRoomAndCountOnce(t *testing.T) {
	books, err := ledger.OpenBolt(filepath.Join(t.TempDir(), "ledger.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = books.Close() })
	options, clock := patient()
	n := startNodes(t, books, 1, options)[0]
	// takes admits runs, of which there are left, until one must wait.
	takes := func(c *tenants.Caller, left, want int) (tickets []Ticket) {
		t.Helper()
		for ; left > 0; left-- {
			ticket, wait, err := n.AdmitSpare(t.Context(), c, left)
			if err != nil {
				t.Fatal(err)
			} else if wait > 0 {
				break
			}
			tickets = append(tickets, ticket)
		}
		if len(tickets) != want {
			t.Fatalf("%d were admitted, want %d", len(tickets), want)
		}
		return tickets
	}
	named := func(name string, q api.Quotas) *tenants.Caller {
		return &tenants.Caller{Tenant: api.Tenant{Name: name, Quotas: q}}
	}

	places := named("places", api.Quotas{ConcurrentRuns: 8})
	takes(places, 99, 6)
	n.admits(places)

	one := named("one", api.Quotas{ConcurrentRuns: 1, RequestsPerMinute: 2, CPUSecondsPerDay: 1})
	first := takes(one, 9, 1)[0]
	takes(one, 9, 0)
	first.Settle(nil)
	takes(one, 9, 1)[0].Settle([]api.Attempt{{Tier: api.Wasm, CPU: time.Second}})
	if _, _, err := n.AdmitSpare(t.Context(), one, 1); api.CodeOf(err) != api.CodeQuotaExceeded {
		t.Errorf("with the day's CPU spent, got %v", err)
	}

	rate := named("rate", api.Quotas{RequestsPerMinute: 20})
	takes(rate, 99, 18)
	n.admits(rate)
	clock.Add(int64(time.Minute))
	takes(rate, 20, 20)
	takes(rate, 1, 0)
}
