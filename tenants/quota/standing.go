package quota

import (
	"context"

	"github.com/rung/rung/api"
	"github.com/rung/rung/store/ledger"
	"github.com/rung/rung/tenants"
)

// Standing reports each tenant's use against its quotas, in the order given.
// Other nodes' figures are up to a second old, and left out while the ledger doesn't answer.
func (m *Meter) Standing(ctx context.Context, list []api.Tenant) (api.QuotaReport, error) {
	wall := m.o.wall()
	read := ledger.Lease{Holder: m.holder}
	for _, tenant := range list {
		account := ledger.Account{Name: (&tenants.Caller{Tenant: tenant}).Owner()}
		for k := range kinds {
			account.Claims = append(account.Claims, ledger.Claim{Counter: (&counter{kind: k, window: k.window(wall)}).name()})
		}
		read.Accounts = append(read.Accounts, account)
	}
	report := api.QuotaReport{Tenants: make([]api.Standing, len(list)), Local: m.local.Load()}
	var others ledger.Leased
	if !report.Local {
		bounded, cancel := context.WithTimeout(ctx, m.o.Patience)
		defer cancel()
		var err error
		others, err = m.ledger.Lease(bounded, read)
		report.Local = err != nil
	}
	for i, tenant := range list {
		var used [kinds]int64
		if !report.Local {
			for k, grant := range others.Grants[i] {
				used[k] = grant.OthersUsed
			}
		}
		if found, ok := m.accounts.Load(read.Accounts[i].Name); ok {
			a := found.(*account)
			a.mu.Lock()
			for k, c := range a.counters {
				if c.window >= c.kind.window(wall) {
					used[k] += c.used
				}
			}
			a.mu.Unlock()
		}
		report.Tenants[i] = api.Standing{Tenant: tenant.Name, Quotas: tenant.Quotas, Used: api.QuotaUse{
			RequestsThisMinute: used[requests], ConcurrentRuns: used[runs], Sessions: used[sessions], CPUSecondsToday: seconds(used[cpu]),
		}}
	}
	return report, ctx.Err()
}
