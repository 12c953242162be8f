package deploy

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rung/rung/api"
)

type service struct {
	Command     []string
	Environment map[string]string
	Ports       []struct {
		HostIP string `json:"host_ip"`
		Target int
	}
	Privileged bool
	Grace      string `json:"stop_grace_period"`
}

func TestCompose(t *testing.T) {
	program, dir := filepath.Join(tools(t), "docker-compose"), fresh(t, "compose", ".env")
	file := filepath.Join(dir, "compose.yaml")
	config := func() (string, error) { return run(bare(t), "", program, "-f", file, "config", "--format", "json") }
	if _, err := config(); err == nil || !strings.Contains(err.Error(), "run deploy/secrets") {
		t.Fatalf("with no secrets, it gave %v", err)
	}
	must(run(bare(t), "", "./secrets", filepath.Join(dir, ".env")))
	services := decode[struct{ Services map[string]service }]([]byte(must(config()))).Services
	gateway, sandbox, redis := services["gateway"], services["sandbox"], services["redis"]
	if gateway.Privileged || gateway.Ports[0].HostIP != "127.0.0.1" || len(sandbox.Ports)+len(redis.Ports) > 0 {
		t.Errorf("too much is open: %+v", services)
	}

	c := startCluster(t, redis.Command[1:], "redis://redis:6379")
	start := func(name string) *node {
		env := withImageDefaults(services[name].Environment)
		if must(time.ParseDuration(services[name].Grace)) < timeToStop(env) || env["RUNG_ADVERTISE_URL"] != "https://"+name+":8443" {
			t.Errorf("%s is killed after %s, and peers call it at %s", name, services[name].Grace, env["RUNG_ADVERTISE_URL"])
		}
		delete(env, "RUNG_ADVERTISE_URL")
		return c.start(env, gateway.Ports[0].Target, 8443)
	}
	front := start("gateway")
	start("sandbox").Ready(t, api.GVisor)
	key := front.tenant()
	front.runsOn(key, api.Wasm, "gateway")
	front.runsOn(key, api.GVisor, "sandbox")

	must(0, os.WriteFile(file, []byte(strings.Replace(read(file), "read_only:", "readonly:", 1)), 0o600))
	if _, err := config(); err == nil || !strings.Contains(err.Error(), "readonly") {
		t.Errorf("a misspelt field gave %v", err)
	}
}

func TestSecretsAreRandomPrivateAndNeverReplaced(t *testing.T) {
	file := filepath.Join(t.TempDir(), "it's secret")
	must(run(bare(t), "", "./secrets", file))
	written, seen := read(file), map[string]bool{}
	for line := range strings.FieldsSeq(written) {
		if _, value, _ := strings.Cut(line, "="); len(value) == 64 {
			seen[value] = true
		}
	}
	if _, err := run(bare(t), "", "./secrets", file); err == nil || read(file) != written || len(seen) != 5 || must(os.Stat(file)).Mode() != 0o600 {
		t.Errorf("a second run gave %v, after the first wrote:\n%s", err, written)
	}
}
