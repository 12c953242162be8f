package dispatch

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/store/ledger/ledgertest"
	"github.com/rung/rung/tenants/audit"
	"github.com/rung/rung/tenants/quota"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/tiers/tiertest"
)

func (r *rig) keepBooks() {
	l := ledgertest.Bolt(r.t)
	meter, trail := quota.New(l, quota.Options{Patience: tiertest.Patience}), audit.New(l, audit.Options{})
	r.meter, r.audit = meter, trail
	r.t.Cleanup(func() { equal(r, errors.Join(meter.Close(), trail.Close()), nil) })
}

// booked runs each scenario on synctest's clock, with a real meter and trail.
func booked(t *testing.T, all map[string]func(*rig)) {
	for name, scenario := range all {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t)
				r.keepBooks()
				scenario(r)
			})
		})
	}
}

// recorded checks that the newest record holds each text, and nothing that says SECRET.
func (r *rig) recorded(texts ...string) {
	r.t.Helper()
	page, err := r.audit.Query(r.t.Context(), api.AuditQuery{Limit: 1})
	if err != nil || len(page.Records) != 1 {
		r.t.Fatalf("got %+v, %v", page, err)
	}
	text, _ := json.Marshal(page.Records[0])
	r.mentions(string(text), texts...)
	if strings.Contains(strings.ToUpper(string(text)), "SECRET_") {
		r.t.Errorf("the record quotes the request: %s", text)
	}
}

// charged compares the day's usage, by rung, with runs, climbs and CPU seconds.
func (r *rig) charged(want map[api.Tier][3]float64) {
	r.t.Helper()
	report, err := r.meter.Usage(r.t.Context(), api.UsageQuery{})
	equal(r, [...]any{len(report.Rows), err}, [...]any{len(want), nil})
	for _, row := range report.Rows {
		equal(r, [...]float64{float64(row.Runs), float64(row.Climbs), row.CPUSeconds}, want[row.Tier])
	}
}

func TestWhatIsRecorded(t *testing.T) {
	booked(t, map[string]func(*rig){
		"a run": func(r *rig) {
			var seen []string
			r.observe = func(record *api.AuditRecord) { seen = append(seen, record.Outcome) }
			r.Body.Code, r.Body.User, r.Body.Stdin, r.Body.Env = "abc", "ann", "SECRET_1", map[string]string{"SECRET_2": "SECRET_3"}
			r.runsOn(api.Wasm)
			r.recorded(`"kind":"run","id":"run_1","node":"n1","tenant":"acme","key":"key_1","user":"ann","outcome":"ok"`,
				`"code_sha256":"ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"`, `"language":"python"`,
				`"tier":"wasm"`, `"score":30,"author":"model","reach":"none","tenancy":"single"`, "lowest allowed", `"cpu_ms":1,`)
			r.explains(api.Wasm)
			equal(r, strings.Join(seen, " "), "ok")
		},
		"an override and a stand-in": func(r *rig) {
			r.Body.Risk.Reach, r.Pin = api.ReachSecrets, "gvisor"
			r.refuses(api.CodeTierNotAllowed)
			r.recorded(`"outcome":"tier_not_allowed"`, "the score is 70", `"pin":"gvisor"`)
			r.Caller.Key.Scopes = []string{api.ScopeOverride}
			r.runsOn(api.GVisor)
			r.recorded(`"override":true`)
			r.Pin, r.ladder.gvisorForMicroVM = "", true
			r.microvm.missing(true)
			r.runsOn(api.GVisor)
			r.recorded(`"stand_in":"gvisor"`)
		},
		"refusals that quote the request": func(r *rig) {
			for _, body := range []api.RunRequest{
				{Code: "1", Language: "SECRET_1"}, {Code: "1", Image: "secret_1"}, {Code: "1", Files: []api.InputFile{{Path: "/SECRET_1"}}},
			} {
				r.Body = &body
				r.refuses(api.CodeInvalidRequest)
				r.recorded(`"outcome":"invalid_request"`)
			}
			r.Body, r.wasm.failure = &api.RunRequest{Code: "1"}, errors.New("SECRET_1")
			r.refuses("")
			r.recorded(`"outcome":"internal"`)
		},
		"needs that quote the program": func(r *rig) {
			r.wasm.failure = &tiers.NeedError{Need: "the path /SECRET_1, the program needs time zones"}
			for range 2 { // The second time, the climb is remembered.
				r.runsOn(api.GVisor, "SECRET_1")
				r.recorded("a path outside the workspace, which Wasm lacks")
			}
			r.Body.Code = "import SECRET_1"
			r.runsOn(api.GVisor, "SECRET_1")
			r.recorded("needs a module,")
			r.Body.Code = "import numpy"
			r.runsOn(api.GVisor)
			r.recorded("needs the module numpy,")
			r.Body.Code, r.Pin, r.wasm.failure = "2", "wasm", &tiers.NeedError{Need: "SECRET_1"}
			r.refuses(api.CodeTierUnsuitable, "SECRET_1")
			r.recorded(`"detail":"the program needs something"`)
		},
	})
}

func TestAFloodOverQuotaIsCountedNotRecorded(t *testing.T) {
	booked(t, map[string]func(*rig){"requests": func(r *rig) {
		r.Caller.Tenant.Quotas.RequestsPerMinute = 1
		r.runsOn(api.Wasm)
		for range 130 {
			r.refuses(api.CodeRateLimited)
		}
		time.Sleep(10 * time.Second)
		r.refuses(api.CodeRateLimited)
		r.recorded("30 refusals before this one")
	}})
}

func TestWhatIsCharged(t *testing.T) {
	booked(t, map[string]func(*rig){
		"an attempt that needed Linux, by its wall time": func(r *rig) {
			r.wasm.work, r.wasm.failure = 50*time.Millisecond, &tiers.NeedError{Need: "time zones"}
			r.runsOn(api.GVisor)
			r.charged(map[api.Tier][3]float64{api.Wasm: {0, 1, 0.05}, api.GVisor: {1, 0, 0.001}})
			r.recorded(`"cpu_ms":51,`, `"climbed_from":"wasm"`)
		},
		"an attempt that outran its budget": func(r *rig) {
			r.budget, r.wasm.work = time.Second, 2*time.Second
			r.runsOn(api.GVisor)
			r.charged(map[api.Tier][3]float64{api.Wasm: {0, 1, 0.001}, api.GVisor: {1, 0, 0.001}})
		},
		"a cancelled run": func(r *rig) {
			ctx, cancel := context.WithTimeout(r.t.Context(), time.Second)
			defer cancel()
			r.wasm.work = 2 * time.Second
			_, _ = r.Run(ctx, r.Request)
			r.charged(map[api.Tier][3]float64{api.Wasm: {1, 0, 0.001}})
			r.recorded(`"outcome":"cancelled"`)
		},
		"a killed run with no CPU time, by its wall time": func(r *rig) {
			run := new(run)
			for _, status := range []api.Status{api.StatusTimeout, api.StatusOK} {
				run.charge(api.Wasm, &api.RunReply{Status: status, Usage: api.Usage{RunMS: 3000}}, time.Hour)
			}
			equal(r, [...]time.Duration{run.attempts[0].CPU, run.attempts[1].CPU}, [...]time.Duration{3 * time.Second, 0})
		},
		"a request, however bad": func(r *rig) {
			r.Caller.Tenant.Quotas, r.RateLimit = api.Quotas{RequestsPerMinute: 2, ConcurrentRuns: 1}, new(api.RateLimit)
			r.Body.Code = ""
			r.refuses(api.CodeInvalidRequest)
			equal(r, *r.RateLimit, api.RateLimit{Limit: 2, Remaining: 1, Reset: time.Minute})
			r.Body.Code = "1"
			r.runsOn(api.Wasm)
			r.refuses(api.CodeRateLimited)
			equal(r, r.RateLimit.Remaining, 0)
			r.recorded(`"outcome":"rate_limited"`, "2 requests a minute")
			r.charged(map[api.Tier][3]float64{api.Wasm: {1, 0, 0.001}})
		},
	})
}

func BenchmarkQuotasAndAudit(b *testing.B) {
	for _, name := range []string{"off", "on"} {
		b.Run(name, func(b *testing.B) {
			r := newRig(b)
			r.Caller.Tenant.Quotas = api.Quotas{RequestsPerMinute: 1 << 40, ConcurrentRuns: 100, CPUSecondsPerDay: 1 << 30}
			if name == "on" {
				r.keepBooks()
			}
			for b.Loop() {
				if _, err := r.Run(b.Context(), r.Request); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
