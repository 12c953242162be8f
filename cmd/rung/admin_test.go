package main

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/store/redistest"
)

func (s shell) onRedis(redis *redistest.Server) shell {
	return s.with("RUNG_REDIS_URL="+redis.URL(), "RUNG_ADMIN_KEY=the-admin-key", "RUNG_CLUSTER_KEY="+strings.Repeat("c", 32))
}

// says waits until a server's /readyz has these words.
func (s shell) says(server *process, words string) {
	s.t.Helper()
	probe, said := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}, ""
	if !server.until(func() bool {
		if response, err := probe.Get(s.url() + "/readyz"); err == nil {
			defer response.Body.Close()
			said = string(must(io.ReadAll(response.Body)))
		}
		return strings.Contains(said, words)
	}) {
		s.t.Fatalf("/readyz last said %s, want %s\n%s", said, words, server.stderr.String())
	}
}

func TestQuotasUsageAndAuditOutliveARestart(t *testing.T) {
	s := newShell(t)
	server := s.serve()
	s.rung("tenant", "create", "acme", "--concurrent-runs", "2", "--sessions", "3").exits(0, "concurrent-runs=2, sessions=3")
	updated := s.rung("tenant", "update", "acme", "--sessions", "0", "--requests-per-minute", "600", "--json")
	if got := decode[api.Tenant](updated).Quotas; got != (api.Quotas{ConcurrentRuns: 2, RequestsPerMinute: 600}) {
		t.Errorf("the quotas are %+v", got)
	}
	s.rung("tenant", "update", "acme", "--concurrent-runs", "-1").exits(1, "concurrent_runs")
	old := decode[api.Key](s.rung("key", "create", "acme", "--json"))
	key := strings.TrimSpace(s.rung("key", "rotate", old.ID, "--overlap", "1h").exits(0, "at most 1h").stdout)
	s.with("RUNG_API_KEY=" + key).piping("1").run("-").exits(0)
	server.stop(syscall.SIGTERM).exits(0, "/dashboard\n")

	s.serve()
	if keys := decode[api.KeyList](s.rung("key", "list", "acme", "--json")).Keys; !keys[0].LastUsedAt.IsZero() || keys[1].LastUsedAt.IsZero() {
		t.Errorf("the keys are %+v", keys)
	}
	s.rung("key", "list", "acme").exits(0, "LAST USED", "never")
	s.rung("tenant", "quotas").exits(0, "acme", "0/2")
	s.rung("usage").exits(0, "acme    wasm  1 ")
	s.rung("usage", "acme", "--csv").exits(0, "day,tenant,", ",acme,wasm,1,")
	s.rung("usage", "--from", "2020-01-01", "--to", "2020-01-02").exits(0, "no runs")
	s.rung("audit", "--since", "24h", "--limit", "5000").exits(0, "python on wasm", "score 60; wasm is chosen", "key.rotate", "invalid_request")
	s.rung("audit", "--until", "soon").exits(1, "--until")
	page := decode[api.AuditPage](s.rung("audit", "--tenant", "acme", "--kind", "admin", "-n", "4", "--json").exits(0, "--cursor"))
	if rest := decode[api.AuditPage](s.rung("audit", "--cursor", page.Next, "--json")).Records; len(rest) != 1 || rest[0].Action != "tenant.create" {
		t.Errorf("after %+v came %+v", page, rest)
	}

	s.rung("zoning").exits(0, "off")
	s.rung("zoning", "yes").exits(1, "neither on nor off")
	s.rung("zoning", "on").exits(0, "zoning is on", "no private node")
	s.piping("1").run("-", "--reach", "private").exits(125, "tier_unavailable", "private")
}

func TestASingleNodeGrowsIntoACluster(t *testing.T) {
	redis := redistest.Start(t)
	alone := newShell(t)
	alone.serve()
	alone.rung("tenant", "create", "acme").exits(0)
	key := "RUNG_API_KEY=" + strings.TrimSpace(alone.rung("key", "create", "acme").exits(0).stdout)
	export := alone.rung("export").exits(0).stdout

	front := newShell(t).onRedis(redis).with("RUNG_TIERS=none")
	gateway := front.serve()
	front.says(gateway, "tier_unavailable")
	front.piping(export+export).rung("import", "-").exits(1, "more follows")
	front.piping(export).rung("import", "-").exits(0, "keys written      2")

	back := newShell(t).onRedis(redis)
	worker := back.serve()
	if _, err := os.Stat(filepath.Join(back.data, "default.key")); err == nil || !strings.Contains(worker.stdout.String(), "first node") {
		t.Errorf("the second node said %s", worker.stdout.String())
	}
	front.says(gateway, `"ok"`)
	nodes := decode[api.Capacity](front.rung("capacity", "--json")).Nodes
	if len(nodes) != 2 || nodes[0].ID == nodes[1].ID {
		t.Fatalf("the nodes are %+v", nodes)
	}
	reply := decode[api.RunReply](back.with(key).piping("1").run("-", "--json"))
	if handed := decode[api.RunReply](front.piping("1").run("-", "--json")); handed.Route.Node != nodes[1].ID {
		t.Errorf("the gateway's run went by %+v", handed.Route)
	}
	var doctor result
	// On a loaded machine a call may outlast doctor's patience.
	worker.until(func() bool { doctor = front.rung("doctor"); return !strings.Contains(doctor.stderr, "timeout") })
	doctor.exits(0, "tenants: 2", "appendonly is off", "ready: "+nodes[0].ID, "ready: "+nodes[1].ID)
	front.with("RUNG_CLUSTER_KEY="+strings.Repeat("x", 32)).rung("doctor").exits(1, "the same key")

	worker.stop(syscall.SIGTERM).exits(0)
	front.says(gateway, "tier_unavailable")
	front.rung("audit", "--kind", "run").exits(0, reply.ID)
	front.rung("usage", "--csv").exits(0, ",acme,wasm,1,")
}

func TestANodeIsNotReadyOnceRedisHasBeenAwayTooLong(t *testing.T) {
	redis := redistest.Start(t)
	s := newShell(t).onRedis(redis).with("RUNG_REDIS_GRACE=1s")
	server := s.serve()
	s.says(server, `"ok"`)
	redis.Stop()
	s.says(server, "RUNG_REDIS_GRACE")
	s.rung("tenant", "create", "acme").exits(1, "store_unavailable")
	redis.Restart(true)
	s.says(server, `"ok"`)
}

func TestAnUnreachableRedisStopsTheStart(t *testing.T) {
	cache := t.TempDir()
	s := newShell(t).onRedis(redistest.Start(t, "requirepass hunter2")).with("RUNG_CACHE_DIR=" + cache)
	for _, command := range []string{"serve", "doctor"} {
		s.with("RUNG_REDIS_URL=unix://"+filepath.Join(s.dir, "none")).rung(command).exits(1, "connect to Redis", "check that it is running")
		if said := s.with("RUNG_REDIS_PASSWORD=hunter3").rung(command).exits(1, "RUNG_REDIS_PASSWORD"); strings.Contains(said.stdout+said.stderr, "hunter") {
			t.Errorf("%s said %+v", command, said)
		}
	}
	if left := must(os.ReadDir(cache)); len(left) > 0 {
		t.Errorf("the cache holds %v", left)
	}
}
