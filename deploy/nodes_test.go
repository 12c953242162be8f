package deploy

import (
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/client"
	"github.com/rung/rung/internal/servertest"
	"github.com/rung/rung/store/redistest"
	"github.com/rung/rung/tiers/tiertest"
)

// cluster runs a deployment's containers as processes. Only their addresses and folders differ, and that they keep no pool and have no VMM.
type cluster struct {
	t *testing.T
	// redisURL is where the deployment has its Redis.
	redisURL string
	redis    *redistest.Server
}

// startCluster takes the arguments of redis-server.
func startCluster(t *testing.T, args []string, redisURL string) *cluster {
	buildOnce(t)
	var config []string
	for pair := range slices.Chunk(args, 2) {
		config = append(config, strings.TrimPrefix(strings.Join(pair, " "), "--"))
	}
	if !slices.ContainsFunc(config, regexp.MustCompile(`^requirepass \w{64}$`).MatchString) {
		t.Errorf("Redis has no strong password: %q", config)
	}
	return &cluster{t, redisURL, redistest.Start(t, config...)}
}

// buildOnce has all of a test's servers share one copy of the program.
func buildOnce(t *testing.T) { t.Setenv("RUNG_TEST_SERVER", servertest.Program(t)) }

// withImageDefaults lays env over the Dockerfile's.
func withImageDefaults(env map[string]string) map[string]string {
	all := map[string]string{}
	for pair := range strings.FieldsSeq(regexp.MustCompile(`(?m)^ENV (.*)`).FindStringSubmatch(read("Dockerfile"))[1]) {
		name, value, _ := strings.Cut(pair, "=")
		all[name] = value
	}
	maps.Copy(all, env)
	return all
}

// timeToStop is the longest that a node takes after SIGTERM, with half a minute for its last replies and records.
func timeToStop(env map[string]string) time.Duration {
	need := must(time.ParseDuration(env["RUNG_DRAIN_TIMEOUT"])) + 30*time.Second
	if env["RUNG_STATELESS"] != "true" {
		need += must(time.ParseDuration(env["RUNG_SESSION_SAVE_TIMEOUT"]))
	}
	return need
}

type node struct {
	*servertest.Server
	t   *testing.T
	env map[string]string
}

// start first checks that the node would listen on the ports that the deployment expects.
func (c *cluster) start(env map[string]string, apiPort, peerPort int) *node {
	t, manual := c.t, read("../docs/cli.md")
	for name, want := range map[string]int{"RUNG_LISTEN": apiPort, "RUNG_PEER_LISTEN": peerPort} {
		host, port, err := net.SplitHostPort(env[name])
		if err != nil || port != strconv.Itoa(want) || host != "" && (name == "RUNG_LISTEN" || host != "127.0.0.1") {
			t.Fatalf("%s is %q, and others call the port %d", name, env[name], want)
		}
		env[name] = "[127.0.0.1]:0"
	}
	if env["RUNG_REDIS_URL"] != c.redisURL {
		t.Fatalf("Redis is at %s, not %s", c.redisURL, env["RUNG_REDIS_URL"])
	}
	env["RUNG_REDIS_URL"], env["RUNG_VMM"], env["RUNG_FIRECRACKER"] = c.redis.URL(), "firecracker", "/nowhere/firecracker"
	var pairs []string
	for name, value := range env {
		if strings.HasPrefix(name, "RUNG_") && !strings.Contains(manual, "| `"+name+"` |") {
			t.Errorf("%s is no setting", name)
		}
		if !strings.HasSuffix(name, "_DIR") {
			pairs = append(pairs, name+"="+value)
		}
	}
	tiers := []api.Tier{api.Wasm}
	if strings.Contains(env["RUNG_TIERS"], "gvisor") {
		tiers = []api.Tier{api.GVisor}
	}
	n := &node{servertest.Start(t, servertest.Options{Tiers: tiers, Env: pairs}), t, env}
	n.Admin = n.Client(t, env["RUNG_ADMIN_KEY"])
	return n
}

func (n *node) answers(path, key string, status int, text string) {
	n.t.Helper()
	n.expects(status, text, func() *http.Request {
		request := must(http.NewRequest(http.MethodGet, n.URL+path, nil))
		request.Header.Set("Authorization", "Bearer "+key)
		return request
	})
}

// upload sends a file that belongs to no session, as LibreChat does.
func (n *node) upload(key string, status int, text string) {
	n.t.Helper()
	const form = "--x\r\nContent-Disposition: form-data; name=\"file\"; filename=\"a.txt\"\r\n\r\nhello\r\n--x--\r\n"
	n.expects(status, text, func() *http.Request {
		request := must(http.NewRequest(http.MethodPost, n.URL+"/compat/librechat/key/"+key+"/v1/upload", strings.NewReader(form)))
		request.Header.Set("Content-Type", "multipart/form-data; boundary=x")
		return request
	})
}

// expects asks until it gets the answer, since peers can be out of sight for a while on a busy host.
func (n *node) expects(status int, text string, request func() *http.Request) {
	n.t.Helper()
	eventually(n.t, func() error {
		response, err := (&http.Client{Timeout: tiertest.Patience}).Do(request())
		if err != nil {
			return err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if err == nil && (response.StatusCode != status || !strings.Contains(string(body), text)) {
			err = fmt.Errorf("%s gave %d %.300q, want %d with %q", response.Request.URL.Path, response.StatusCode, body, status, text)
		}
		return err
	})
}

// tenant returns a key of a tenant that may use gVisor.
func (n *node) tenant() (key string) {
	tries := 0
	eventually(n.t, func() error {
		tries++
		name := fmt.Sprint("acme", tries)
		if _, err := n.Admin.CreateTenant(n.t.Context(), api.TenantRequest{Name: name, Tenancy: api.TenancySingle}); err != nil {
			return err
		}
		made, err := n.Admin.CreateKey(n.t.Context(), name, api.KeyRequest{Defaults: api.Defaults{Limits: tiertest.Patient(api.RunRequest{}).Limits}})
		if err == nil {
			key = made.Key
		}
		return err
	})
	return key
}

func (n *node) runsOn(key string, tier api.Tier, name string) {
	n.t.Helper()
	caller := n.Client(n.t, key)
	eventually(n.t, func() error {
		reply, err := caller.Run(n.t.Context(), api.RunRequest{Code: "print(6 * 7)"}, client.Pin(tier))
		if err == nil && (reply.Stdout != "42\n" || reply.Route.Node != name) {
			n.t.Fatalf("on %s, want 42 from %s, got %+v", tier, name, reply)
		}
		return err
	})
}
