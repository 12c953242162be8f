package deploy

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/internal/servertest"
	"github.com/rung/rung/store/redistest"
)

func TestTheManualExplainsEveryAlertAndNoOther(t *testing.T) {
	names := func(pattern, path string) (found []string) {
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(read(path), -1) {
			found = append(found, match[1])
		}
		return found
	}
	rules, rows := names(`- alert: (\w+)`, "prometheus/alerts.yml"), names("(?m)^\\| `(Rung\\w+)` \\| [^|]+ \\| [^|]+ \\|$", "../docs/operations.md")
	if len(rules) == 0 || !slices.Equal(rules, rows) {
		t.Errorf("the rules are\n%q\nand the manual has\n%q", rules, rows)
	}
}

// survives checks that what a server holds when backUp is called is in the one that restore starts, and nothing later.
func survives(t *testing.T, first *servertest.Server, backUp func(), restore func() *servertest.Server) {
	n, ctx := &node{Server: first, t: t}, t.Context()
	key := n.tenant()
	tenant := must(first.Admin.Tenants(ctx))[0].Name
	must(first.Admin.PutSecret(ctx, tenant, "TOKEN", api.SecretRequest{Value: "a-long-enough-value", Hosts: []string{"api.example.com"}}))
	revoked := must(first.Admin.CreateKey(ctx, tenant, api.KeyRequest{}))
	must(0, first.Admin.RevokeKey(ctx, revoked.ID))
	n.runsOn(key, api.Wasm, "a")
	recorded := func(n *node) {
		n.answers("/admin/audit?kind=run", servertest.AdminKey, 200, `"tier":"wasm"`)
		n.answers("/admin/usage", servertest.AdminKey, 200, `"tier":"wasm"`)
	}
	recorded(n)
	backUp()
	later := first.Key(t, tenant, api.KeyRequest{})
	first.Stop()

	n = &node{Server: restore(), t: t}
	recorded(n)
	n.runsOn(key, api.Wasm, "a")
	n.answers("/admin/tenants/"+tenant+"/secrets", servertest.AdminKey, 200, "TOKEN")
	for _, gone := range []string{revoked.Key, later} {
		n.answers("/sessions", gone, 401, "unauthorized")
	}
}

func startAlone(t *testing.T, data string, env ...string) *servertest.Server {
	buildOnce(t)
	return servertest.Start(t, servertest.Options{Tiers: []api.Tier{api.Wasm}, DataDir: data, Env: append(env, "RUNG_NODE=a")})
}

func TestTheEmbeddedStoreIsBackedUpWhileItServes(t *testing.T) {
	data, copied := t.TempDir(), filepath.Join(t.TempDir(), "data")
	survives(t, startAlone(t, data), func() {
		folder := must(run(append(bare(t), "RUNG_DATA_DIR="+data, "RUNG_ADMIN_KEY="+servertest.AdminKey), "", servertest.Program(t), "backup"))
		must(run(bare(t), "", "cp", "-a", strings.TrimSpace(folder), copied))
	}, func() *servertest.Server {
		if read(filepath.Join(data, "secrets.key")) != read(filepath.Join(copied, "secrets.key")) {
			t.Error("the copy has another secrets key")
		}
		return startAlone(t, copied)
	})
}

func TestRedisIsBackedUpWhileItServes(t *testing.T) {
	on := func(redis *redistest.Server) *servertest.Server {
		return startAlone(t, "", "RUNG_REDIS_URL="+redis.URL(), "RUNG_CLUSTER_KEY="+strings.Repeat("c", 32), "RUNG_SECRETS_KEY="+strings.Repeat("s", 32))
	}
	redis, dir := redistest.Start(t, "repl-diskless-sync-delay 0"), t.TempDir()
	first, dump := on(redis), filepath.Join(t.TempDir(), "rung.rdb")
	survives(t, first, func() {
		if _, err := first.Admin.Backup(t.Context()); err == nil || !strings.Contains(err.Error(), "redis-cli --rdb") {
			t.Errorf("the server's own backup gave %v", err)
		}
		must(run(bare(t), "", "redis-cli", "-u", redis.URL(), "--rdb", dump))
	}, func() *servertest.Server {
		must(0, os.WriteFile(filepath.Join(dir, "appendonly.aof"), []byte(read(dump)), 0o600))
		return on(redistest.Start(t, "dir "+dir, "appendonly yes"))
	})
}
