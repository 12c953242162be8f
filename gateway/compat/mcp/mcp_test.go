package mcp_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/client"
	"github.com/rung/rung/internal/child"
	"github.com/rung/rung/internal/servertest"
	"github.com/rung/rung/store/redistest"
	"github.com/rung/rung/tiers/tiertest"
)

func TestTheRealClient(t *testing.T) {
	options := servertest.Options{DataDir: t.TempDir()}
	server, program := servertest.Start(t, options), servertest.Program(t)
	server.Ready(t, api.GVisor)
	denied := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a sandbox reached a host that it wasn't allowed") }))
	t.Cleanup(denied.Close)
	// The host is only ever named. No program calls it.
	hosts := []string{"allowed.invalid"}
	key := server.Tenant(t, api.TenantRequest{Name: "acme", Egress: &api.Egress{Allow: hosts}, Limits: &api.Limits{TimeoutMS: 86_400_000}}, api.KeyRequest{
		Scopes: []string{api.ScopeNetwork}, Defaults: api.Defaults{Network: &api.Network{Allow: hosts}, Limits: api.Limits{MemoryMB: 384}},
	})
	servertest.Python(t, "client/conversation.py", "SERVER_URL="+server.URL, "KEY="+key, "PROGRAM="+program, "DENIED_URL="+denied.URL,
		"OTHER_KEY="+server.Tenant(t, api.TenantRequest{Name: "other"}, api.KeyRequest{}),
		"MULTI_KEY="+server.Tenant(t, api.TenantRequest{Name: "multi", Tenancy: api.TenancyMulti}, api.KeyRequest{}))
	c := server.Client(t, key)
	// The client kills a relay that is slow to leave, so the end of its session is checked below.
	if left := sessions(t, c); len(left) > 1 {
		t.Errorf("the conversations left %d sessions", len(left))
	}

	t.Run("closing stdin stops the call and ends the session", func(t *testing.T) {
		key := server.Tenant(t, api.TenantRequest{Name: "stdio"}, api.KeyRequest{})
		c := server.Client(t, key)
		relay := exec.CommandContext(t.Context(), program, "mcp")
		var out, log bytes.Buffer
		relay.Env, relay.Stdout, relay.Stderr = []string{"RUNG_URL=" + server.URL, "RUNG_API_KEY=" + key}, &out, &log
		in := must(relay.StdinPipe())
		must(0, child.Start(relay))
		must(fmt.Fprintf(in, "%s\n%s\n", `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2024-11-05"}}`, toolCall(1, endless)))
		awaitBegun(t, c)
		must(0, in.Close())
		if err := relay.Wait(); err != nil || len(sessions(t, c)) != 0 {
			t.Errorf("it ended with %v and %q, leaving %v", err, &log, sessions(t, c))
		}
		if !strings.Contains(out.String(), `"instructions":"These tools`) {
			t.Errorf("the server's instructions weren't passed on: %s", &out)
		}
		for line := range strings.Lines(out.String()) {
			if !strings.HasPrefix(line, `{"jsonrpc":"2.0"`) {
				t.Errorf("stdout has %q", line)
			}
		}
	})

	t.Run("with no server the relay says so", func(t *testing.T) {
		relay := exec.CommandContext(t.Context(), program, "mcp")
		var out, log bytes.Buffer
		relay.Env, relay.Stdout, relay.Stderr = []string{"RUNG_DATA_DIR=" + t.TempDir()}, &out, &log
		must(0, child.Start(relay))
		if err := relay.Wait(); err == nil || out.Len() > 0 || !strings.Contains(log.String(), "rung serve") {
			t.Errorf("it ended with %v, %q and %q", err, &out, &log)
		}
	})

	t.Run("bad messages are refused by their cause", func(t *testing.T) {
		for body, want := range map[string]string{
			"": "one JSON-RPC message", "{": "broken JSON", "[" + toolCall(1, "1") + "]": "batches",
			toolCall(1, strings.Repeat("x", 16<<20)): "over 16 MiB",
		} {
			if status, got := post(t, server, key, "", body); status/100 != 4 || !strings.Contains(got, want) {
				t.Errorf("%.20q gave %d %s", body, status, got)
			}
		}
	})

	t.Run("a conversation outlives a restart", func(t *testing.T) {
		id := must(c.OpenMCP(t.Context())).ID
		post(t, server, key, id, toolCall(1, "x = 41"))
		server.Stop()
		again := servertest.Start(t, options)
		again.Ready(t, api.GVisor)
		if _, got := post(t, again, key, id, toolCall(2, "x + 1")); !strings.Contains(got, `"text":"42"`) {
			t.Errorf("got %s", got)
		}
	})
}

func TestAConversationGoesByAnyNode(t *testing.T) {
	redis := redistest.Start(t)
	var nodes [2]*servertest.Server
	for i := range nodes {
		nodes[i] = servertest.Start(t, servertest.Options{Tiers: []api.Tier{api.GVisor}, Env: []string{
			fmt.Sprint("RUNG_NODE=n", i), "RUNG_REDIS_URL=" + redis.URL(), "RUNG_REDIS_GRACE=1h", "RUNG_CLUSTER_KEY=" + strings.Repeat("0123456789abcdef", 3),
			// Below what the adapter asks for.
			"RUNG_SESSION_MAX_IDLE_TIMEOUT=1h", "RUNG_SESSION_IDLE_TIMEOUT=1h",
		}})
		nodes[i].Ready(t, api.GVisor)
	}
	for _, node := range nodes {
		await(t, func() bool { return len(must(node.Admin.Capacity(t.Context())).Nodes) == len(nodes) })
	}
	key := nodes[0].Tenant(t, api.TenantRequest{Name: "acme"}, api.KeyRequest{})
	c := nodes[0].Client(t, key)
	id := must(c.OpenMCP(t.Context())).ID
	if made := sessions(t, c); len(made) != 0 {
		t.Fatalf("initialize made %v", made)
	}
	run := func(node, call int, code string) string {
		_, reply := post(t, nodes[node], key, id, toolCall(call, code))
		return reply
	}

	var racers sync.WaitGroup
	for i := range 4 {
		racers.Go(func() { run(i%2, i, "calls = globals().get('calls', 0) + 1") })
	}
	racers.Wait()
	if got, made := run(1, 4, "calls"), sessions(t, c); !strings.Contains(got, `"text":"4"`) || len(made) != 1 {
		t.Fatalf("after a race of four the count is %s, in %d sessions", got, len(made))
	} else if made[0].IdleTimeoutMS != time.Hour.Milliseconds() {
		t.Errorf("its idle timeout is %d ms, and not the server's", made[0].IdleTimeoutMS)
	}

	racers.Go(func() {
		if got := run(0, 5, endless); !strings.Contains(got, "interrupted") {
			t.Errorf("a call that was cancelled by the other node gave %s", got)
		}
	})
	awaitBegun(t, c)
	post(t, nodes[1], key, id, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":5}}`)
	racers.Wait()

	stranger := nodes[1].Client(t, nodes[1].Tenant(t, api.TenantRequest{Name: "other"}, api.KeyRequest{}))
	if err := stranger.EndMCP(t.Context(), id); api.CodeOf(err) != api.CodeNotFound {
		t.Errorf("another tenant's DELETE gave %v", err)
	}

	// Both nodes remember a session that then ends, as if it had expired.
	must(0, c.EndSession(t.Context(), sessions(t, c)[0].ID))
	if first, second := run(0, 6, "again = 9"), run(1, 7, "again"); !strings.Contains(first, "new sandbox") || !strings.Contains(second, `"text":"9"`) {
		t.Errorf("after its end the calls gave %s and %s", first, second)
	}
	if err := nodes[1].Client(t, key).EndMCP(t.Context(), id); err != nil || len(sessions(t, c)) != 0 {
		t.Errorf("DELETE gave %v, and left %v", err, sessions(t, c))
	}
}

// endless leaves a mark once it has begun.
const endless = "import time\nopen('begun', 'w').close()\ntime.sleep(86400)"

func awaitBegun(t *testing.T, c *client.Client) {
	await(t, func() bool {
		made := sessions(t, c)
		if len(made) == 0 {
			return false
		}
		list, err := c.ListFiles(t.Context(), made[0].ID, "", 1)
		return err == nil && len(list.Files) > 0
	})
}

func await(t *testing.T, condition func() bool) {
	t.Helper()
	for end := time.Now().Add(tiertest.Patience); !condition(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatal("it never happened")
		}
	}
}

func toolCall(id int, code string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"run_code","arguments":{"code":%s}}}`, id, must(json.Marshal(code)))
}

func post(t *testing.T, server *servertest.Server, key, session, body string) (status int, reply string) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*tiertest.Patience)
	defer cancel()
	request := must(http.NewRequestWithContext(ctx, http.MethodPost, server.URL+"/mcp", strings.NewReader(body)))
	request.Header = http.Header{
		"X-Api-Key": {key}, "Mcp-Session-Id": {session}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
	}
	response, err := http.DefaultClient.Do(request)
	must(0, err)
	defer func() { _ = response.Body.Close() }()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

func sessions(t *testing.T, c *client.Client) []api.Session {
	return must(c.Sessions(t.Context())).Sessions
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
