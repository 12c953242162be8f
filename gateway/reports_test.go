package gateway

import (
	"encoding/csv"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rung/rung/api"
)

func TestQueriesAreStrict(t *testing.T) {
	r, _ := serve(t, 0)
	for route, words := range map[string]string{
		"GET /admin/audit?tennant=a":              `"tennant": unknown parameter; this route takes tenant,`,
		"GET /admin/audit?kind=run&kind=admin":    "kind: is given 2 times",
		"GET /admin/audit?tenant=%zz":             "malformed",
		"GET /admin/audit?limit=0":                "limit:",
		"GET /admin/audit?limit=ten":              "limit:",
		"GET /admin/audit?limit=1001":             "limit:",
		"GET /admin/audit?since=yesterday":        "since:",
		"GET /admin/audit?until=2031-01-31T12:00": "until:",
		"GET /admin/audit?tier=docker":            "tier:",
		"GET /admin/usage?format=xml":             "format:",
		"GET /admin/usage?format=csv&from=monday": "from:",
		"GET /admin/stats?window=1y":              "window",
		"GET /capacity?node=here":                 "no query",
		"DELETE /admin/tenants/default?dry_run=1": "no query",
	} {
		r.admin(route, "").refused(400, api.CodeInvalidRequest, words)
	}
	r.admin("GET /admin/tenants/default", "").is(200)
}

func TestTheTrailIsSearchedAndPaged(t *testing.T) {
	r, _ := serve(t, 0)
	first := decoded[api.RunReply](r.run(program("hi", 0)), 200)
	r.run(program("hi", 0), "X-Rung-Tier: microvm").is(503)
	r.run(program("hi", 0)).ran("hi")
	tomorrow := time.Now().UTC().Add(48 * time.Hour)
	for query, want := range map[string]int{
		"tenant=&kind=run&limit=": 3, "tenant=acme": 0, "key=key_0": 0, "tier=wasm": 2, "outcome=tier_unavailable": 1,
		"since=" + tomorrow.Format(time.DateOnly): 0, "since=2020-01-01T00:00:00+02:00&until=" + tomorrow.Format(time.RFC3339): 3,
	} {
		if got := r.trail(query); len(got) != want {
			t.Errorf("%s gave %d records, want %d", query, len(got), want)
		}
	}
	page := decoded[api.AuditPage](r.admin("GET /admin/audit?limit=2", ""), 200)
	if rest := r.trail("cursor=" + url.QueryEscape(page.Next)); len(page.Records) != 2 || len(rest) != 1 || rest[0].ID != first.ID {
		t.Errorf("got %+v and then %+v", page, rest)
	}
}

func TestUsageIsJSONOrAnAttachment(t *testing.T) {
	r, _ := serve(t, 0)
	r.run(program("hi", 0)).ran("hi")
	for _, got := range []reply{
		r.call(adminKey, "GET /admin/usage", nil, "Accept: */*"), r.call(adminKey, "GET /admin/usage?format=json", nil, "Accept: text/csv"),
	} {
		if rows := decoded[api.UsageReport](got, 200).Rows; len(rows) != 1 || rows[0].Runs != 1 {
			t.Errorf("got %+v", rows)
		}
	}
	for _, got := range []reply{r.admin("GET /admin/usage?format=csv", ""), r.call(adminKey, "GET /admin/usage", nil, "Accept: text/csv")} {
		table := must(csv.NewReader(strings.NewReader(string(got.is(200).body))).ReadAll())
		if len(table) != 2 || table[1][1] != "default" || !strings.HasPrefix(got.header.Get("Content-Disposition"), `attachment; filename="rung-usage-2`) {
			t.Errorf("got %q with %v", table, got.header)
		}
	}
}

func TestAQuotaShowsInHeaders(t *testing.T) {
	r, _ := serve(t, 0)
	if h := r.run(program("hi", 0)).header; h.Get("X-RateLimit-Limit") != "" {
		t.Errorf("with no quota, got %v", h)
	}
	r.admin("PATCH /admin/tenants/default", `{"quotas":{"requests_per_minute":3}}`).is(200)
	var got reply
	// A new minute may begin at any point.
	eventually(t, func() bool {
		got = r.run(program("hi", 0))
		if reset := must(strconv.Atoi(got.header.Get("X-RateLimit-Reset"))); got.header.Get("X-RateLimit-Limit") != "3" || reset < 1 || reset > 60 {
			t.Fatalf("%d came with %v", got.status, got.header)
		}
		return got.status != 200
	})
	if h := got.refused(429, api.CodeRateLimited, "").header; h.Get("X-RateLimit-Remaining") != "0" || h.Get("Retry-After") == "" {
		t.Errorf("refused with %v", h)
	}
	if all := decoded[api.QuotaReport](r.admin("GET /admin/quotas", ""), 200).Tenants; len(all) != 1 || all[0].Quotas.RequestsPerMinute != 3 {
		t.Errorf("got %+v", all)
	}
}

func TestTheMetricsKeyOpensOnlyTheMetrics(t *testing.T) {
	r, _ := serve(t, 0)
	r.run(program("hi", 0)).ran("hi")
	for _, key := range []string{adminKey, metricsKey} {
		if got := r.call(key, "GET /metrics", nil).is(200); !strings.Contains(string(got.body), "rung_runs_total{") {
			t.Errorf("got %s", got.body)
		}
	}
	for _, route := range []string{"GET /capacity", "GET /admin/stats", "GET /admin/export", "POST /run", "GET /dashboard/session"} {
		r.call(metricsKey, route, nil).is(401)
	}
	if total := decoded[api.Stats](r.admin("GET /admin/stats?window=24h", ""), 200).Total; total.Tiers[api.Wasm].Runs != 1 {
		t.Errorf("got %+v", total)
	}
}

func TestThePlaygroundRunsAsAKeyForTheAdminAlone(t *testing.T) {
	r, _ := serve(t, 0)
	session, id := r.signIn(), must(r.tenants.Authenticate(r.key)).Key.ID
	play := func(key, route string) reply {
		return r.call(key, "POST /dashboard/keys/"+route, strings.NewReader(program("hi", 2*prefetchBytes)))
	}
	run := decoded[api.RunReply](play(session, id+"/run"), 200)
	play(session, id+"/explain").is(200)
	if got := r.trail("key=" + id); len(got) != 2 || got[0].ID != run.ID || got[1].ID != run.ID || got[0].Action+got[1].Action != "playground.run" {
		t.Errorf("recorded %+v", got)
	}
	play(session, "key_0/run").refused(404, api.CodeNotFound, "choose another")
	play(r.key, id+"/run").is(403)
	play("", id+"/explain").is(401)
	r.call(session, "POST /run", nil).is(401)
}
