package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/client"
	"github.com/rung/rung/internal/servertest"
	"github.com/rung/rung/store/redistest"
	"github.com/rung/rung/tiers/tiertest"
)

const clusterAdminKey = "admin-0123456789abcdef0123456789abcdef"

// clusterNode is a server process in a cluster.
type clusterNode struct {
	*process
	name, url string
	admin     *client.Client
}

func startClusterNode(t *testing.T, redis *redistest.Server, name string, env ...string) *clusterNode {
	s := newShell(t).with(servertest.InCluster(redis.URL(), name)...).with("RUNG_ADMIN_KEY=" + clusterAdminKey).with(env...)
	n := &clusterNode{process: s.start("serve"), name: name}
	if !n.until(func() bool {
		url, _ := os.ReadFile(filepath.Join(s.data, "url"))
		n.url = strings.TrimSpace(string(url))
		return n.url != ""
	}) {
		t.Fatalf("%s ended: %s", name, n.stderr.String())
	}
	n.admin = must(client.New(n.url, clusterAdminKey))
	t.Cleanup(func() {
		if n.admin.Close(); t.Failed() {
			t.Logf("the log of %s ends:\n%s", name, n.stderr.String())
		}
	})
	return n
}

// sees is the cluster's nodes by name, as this one knows them.
func (n *clusterNode) sees(t *testing.T) map[string]api.Node {
	nodes := map[string]api.Node{}
	for _, node := range must(n.admin.Capacity(t.Context())).Nodes {
		nodes[node.ID] = node
	}
	return nodes
}

func (n *clusterNode) wasmRuns(t *testing.T) int { return n.sees(t)[n.name].Tiers[api.Wasm].Busy }

// newKey makes a single tenant, and its key.
func (n *clusterNode) newKey(t *testing.T, tenant string, quotas api.Quotas) *api.Key {
	must(n.admin.CreateTenant(t.Context(), api.TenantRequest{Name: tenant, Tenancy: api.TenancySingle, Quotas: &quotas}))
	return must(n.admin.CreateKey(t.Context(), tenant, api.KeyRequest{}))
}

func (n *clusterNode) submit(ctx context.Context, key *api.Key, request api.RunRequest, options ...client.RunOption) (*api.RunReply, error) {
	c := must(client.New(n.url, key.Key))
	defer c.Close()
	request.Limits.TimeoutMS, request.Limits.QueueTimeoutMS = api.DefaultCeilings().TimeoutMS, tiertest.Patience.Milliseconds()
	return c.Run(ctx, request, options...)
}

func (n *clusterNode) onWasm(ctx context.Context, key *api.Key, code string) (*api.RunReply, error) {
	return n.submit(ctx, key, api.RunRequest{Code: code}, client.Pin(api.Wasm))
}

// sleeper is a run that lasts until its client leaves.
type sleeper struct {
	leave context.CancelFunc
	ended chan error
}

func (n *clusterNode) startSleeper(t *testing.T, key *api.Key) sleeper {
	ctx, leave := context.WithCancel(t.Context())
	s := sleeper{leave, make(chan error, 1)}
	go func() {
		_, err := n.onWasm(ctx, key, "import time; time.sleep(3600)")
		s.ended <- err
	}()
	return s
}

var awaitThat = servertest.Await
