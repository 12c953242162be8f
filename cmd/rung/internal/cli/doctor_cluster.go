package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"

	"github.com/rung/rung/cluster"
	"github.com/rung/rung/cmd/rung/internal/settings"
	"github.com/rung/rung/store/ledger"
	"github.com/rung/rung/store/redisstore"
)

// checkup is what doctor found of Redis and the peers.
type checkup struct {
	rows   [][]string
	faults []error
}

func (c *checkup) say(subject, format string, args ...any) {
	c.rows = append(c.rows, []string{subject, fmt.Sprintf(format, args...)})
}

func (c *checkup) fail(subject string, err error) {
	c.say(subject, "not ready: %v", err)
	c.faults = append(c.faults, fmt.Errorf("%s: %w", subject, err))
}

func (c *checkup) examine(ctx context.Context, s *settings.Server) {
	if !s.Clustered() {
		c.say("redis", "none: a single node, on the embedded store")
		return
	}
	client, err := redisstore.Dial(ctx, string(s.RedisURL), s.RedisOptions())
	if err != nil {
		c.fail("redis", err)
		return
	}
	defer func() { _ = client.Close() }()
	stored, err := redisstore.New(client).Load(ctx)
	if err == nil {
		err = ledger.NewRedis(client).Check(ctx)
	}
	if err != nil {
		c.fail("redis", err)
		return
	}
	c.say("redis", "ready; tenants: %d, keys: %d", len(stored.Tenants), len(stored.Keys))
	c.durability(ctx, client)
	c.peers(ctx, client, string(s.ClusterKey))
}

// durability says nothing where Redis's user may not ask.
func (c *checkup) durability(ctx context.Context, client redis.UniversalClient) {
	info := redis.NewInfoCmd(ctx, "info")
	if client.Process(ctx, info) != nil {
		return
	}
	if info.Item("Persistence", "aof_enabled") == "0" {
		c.say("", "appendonly is off, so a crash of Redis can lose tenants, keys and usage; see docs/redis.md")
	}
	if policy := info.Item("Memory", "maxmemory_policy"); policy != "" && policy != "noeviction" {
		c.say("", "maxmemory-policy is %s, so a full Redis drops Rung's data; set noeviction", policy)
	}
}

func (c *checkup) peers(ctx context.Context, client redis.UniversalClient, key string) {
	nodes, warnings, err := cluster.Survey(ctx, client, key)
	if err != nil {
		c.fail("peers", err)
		return
	}
	for _, warning := range warnings {
		c.fail("peers", errors.New(warning))
	}
	if len(nodes)+len(warnings) == 0 {
		c.say("peers", "no node is running")
	}
	seen := map[string]bool{}
	for _, node := range nodes {
		if node.Fault != nil {
			c.fail("peer", fmt.Errorf("%s can't be called at %s (%w); check its RUNG_PEER_LISTEN and RUNG_ADVERTISE_URL, and any firewall", node.Node, node.URL, node.Fault))
		} else {
			c.say("peer", "ready: %s, %s, at %s", node.Node, node.Zone, node.URL)
		}
		if seen[node.Node] {
			c.say("", "two nodes go by this name; give each its own RUNG_NODE, or unset it")
		}
		seen[node.Node] = true
	}
}
