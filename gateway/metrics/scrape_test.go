package metrics

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/rung/rung/api"
)

func scrape(t *testing.T, r *Recorder) string {
	t.Helper()
	reply := httptest.NewRecorder()
	r.Handler(Sources{
		Capacity: func() api.Capacity {
			return api.Capacity{Nodes: []api.Node{
				{ID: "a", Zone: api.ZonePrivate, Tiers: map[api.Tier]api.TierStatus{api.GVisor: {Available: true, Warm: 3, RefillPerSecond: 2.5}}},
				{ID: "b", Tiers: map[api.Tier]api.TierStatus{api.GVisor: {Available: true, Warm: 40}}},
			}}
		},
		Store:             func() error { return errors.New("down") },
		AuditDropped:      func() int64 { return 7 },
		Sessions:          func() (int, int) { return 4, 9 },
		CertificateExpiry: func() time.Time { return time.Unix(2e9, 0) },
	}).ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	if reply.Code != http.StatusOK {
		t.Fatal(reply.Body)
	}
	return reply.Body.String()
}

func TestAScrapeDescribesThisNode(t *testing.T) {
	r := New(Options{Node: "a", Version: "1.2"})
	r.Observe(&api.AuditRecord{
		Tenant: "acme", Outcome: "timeout", Tier: api.GVisor, Override: true, TotalMS: 300, Usage: api.Usage{CPUMS: 250, QueueMS: 20},
		Route: api.Route{Warm: true, ClimbedFrom: api.Wasm, StandIn: api.StandInGVisor},
	})
	r.Observe(&api.AuditRecord{Tenant: "acme", Outcome: "overloaded", Tier: api.GVisor})
	r.Observe(&api.AuditRecord{Tenant: "acme", Outcome: "cancelled"})
	r.Observe(&api.AuditRecord{Kind: api.AuditAdmin, Outcome: "unauthorized"})
	r.Observe(&api.AuditRecord{Kind: api.AuditSession, Tenant: "acme", Outcome: "ok", Denied: []api.Denial{{Count: 2}, {Count: 3}}})
	text := scrape(t, r)
	for _, line := range []string{
		`rung_info{node="a",version="1.2",zone="private"} 1`, `rung_nodes 2`, `rung_store_up 0`, `rung_audit_dropped_total 7`,
		`rung_tier_warm{tier="gvisor"} 3`, `rung_tier_refill_per_second{tier="gvisor"} 2.5`, `rung_tier_available{tier="microvm"} 0`,
		`rung_runs_total{status="timeout",tier="gvisor"} 1`, `rung_runs_total{status="ok",tier="wasm"} 0`,
		`rung_sessions{state="running"} 4`, `rung_sessions{state="paused"} 9`, `rung_egress_denials_total 5`,
		`rung_warm_runs_total{tier="gvisor"} 1`, `rung_run_cpu_seconds_total{tier="gvisor"} 0.25`,
		`rung_climbs_total{from="wasm",to="gvisor"} 1`, `rung_stand_in_runs_total{stand_in="gvisor"} 1`, `rung_override_runs_total 1`,
		`rung_run_duration_seconds_sum{tier="gvisor"} 0.3`, `rung_queue_duration_seconds_sum{tier="gvisor"} 0.02`,
		`rung_refusals_total{code="overloaded"} 1`, `rung_refusals_total{code="cancelled"} 1`, `rung_refusals_total{code="unauthorized"} 0`,
		`rung_tenant_requests_total{result="ran",tenant="acme"} 1`, `rung_tenant_requests_total{result="refused",tenant="acme"} 2`,
	} {
		if !strings.Contains(text, "\n"+line+"\n") {
			t.Errorf("the scrape lacks %s", line)
		}
	}
	if problems, err := promlint.New(strings.NewReader(text)).Lint(); err != nil || len(problems) > 0 {
		t.Errorf("promlint: %v, %v", problems, err)
	}
}

func TestLabelsAreBounded(t *testing.T) {
	r := New(Options{})
	before := strings.Count(scrape(t, r), "\nrung_")
	for i := range 5 * maxTenants {
		odd := fmt.Sprint("odd", i)
		r.Observe(&api.AuditRecord{Tenant: fmt.Sprint(i), Outcome: odd, Tier: api.Tier(odd)})
		r.Observe(&api.AuditRecord{
			Tenant: fmt.Sprint(i), Outcome: "ok", Tier: api.Wasm, User: odd, Key: odd, Language: odd, Image: odd,
			Route: api.Route{ClimbedFrom: api.Tier(odd), StandIn: api.StandIn(odd), Node: odd},
		})
	}
	text := scrape(t, r)
	if added := strings.Count(text, "\nrung_") - before; added != 2*(maxTenants+1) || strings.Contains(text, `"odd`) {
		t.Errorf("%d series were added", added)
	}
	if want := fmt.Sprintf(`{result="ran",tenant="(other)"} %d`, 4*maxTenants); !strings.Contains(text, want) {
		t.Errorf("the scrape lacks %s", want)
	}
}

var metricName = regexp.MustCompile(`\b(?:rung|go|process)_[a-z_]+\b`)

func TestWhatIsDeployedAndDocumentedExists(t *testing.T) {
	r := New(Options{})
	r.Observe(&api.AuditRecord{Tenant: "acme", Outcome: "ok", Tier: api.Wasm})
	text := scrape(t, r)
	read := func(path string) string {
		data, err := os.ReadFile("../../" + path)
		if err != nil {
			t.Fatal(err)
		}
		return strings.ReplaceAll(string(data), `\"`, `"`)
	}
	manual := read("docs/metrics.md")
	for _, path := range []string{"deploy/prometheus/alerts.yml", "deploy/grafana/rung.json", "docs/metrics.md"} {
		names := metricName.FindAllString(read(path), -1)
		if len(names) < 10 {
			t.Errorf("%s names only %q", path, names)
		}
		for _, name := range names {
			// A histogram's own name is no series, and only the manual may use it.
			if !regexp.MustCompile(`\n`+name+`[{ ]`).MatchString(text) && (path != "docs/metrics.md" || !strings.Contains(text, "# TYPE "+name+" ")) {
				t.Errorf("%s names %s, which no scrape has", path, name)
			}
		}
		for _, match := range regexp.MustCompile(`\b(code|status|tier)(?:=|!=|=~)"([^"]+)"`).FindAllStringSubmatch(read(path), -1) {
			for value := range strings.SplitSeq(match[2], "|") {
				if !strings.Contains(text, match[1]+`="`+value+`"`) {
					t.Errorf("%s selects %s=%s, which no scrape has", path, match[1], value)
				}
			}
		}
	}
	for _, match := range regexp.MustCompile(`# TYPE (rung_\w+)`).FindAllStringSubmatch(text, -1) {
		if !strings.Contains(manual, "`"+match[1]+"`") {
			t.Errorf("the manual lacks %s", match[1])
		}
	}
}

func BenchmarkObserve(b *testing.B) {
	r, record := New(Options{}), &api.AuditRecord{Tenant: "acme", Outcome: "ok", Tier: api.Wasm, TotalMS: 0.7, Route: api.Route{Warm: true}}
	for b.Loop() {
		r.Observe(record)
	}
}
