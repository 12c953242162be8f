package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rung/rung/egress"
	"github.com/rung/rung/store/redisstore"
	"github.com/rung/rung/tenants"
)

// sentinelPeriod is how often the sentinels are asked for Redis's addresses.
const sentinelPeriod = 30 * time.Second

// openVault gives nil on a node of a cluster that wasn't given the secrets key. A single node makes its own.
func (n *Node) openVault(registry *tenants.Registry) (*egress.Vault, error) {
	if key := n.Settings.SecretsKey; key != "" {
		return egress.NewVault(string(key), registry)
	}
	if n.Settings.Clustered() {
		return nil, nil
	}
	file := n.Settings.DataDir.SecretsKey()
	key, err := file.Read()
	if errors.Is(err, fs.ErrNotExist) {
		key = egress.GenerateKey()
		err = file.Write(key)
	}
	if err != nil {
		return nil, err
	}
	vault, err := egress.NewVault(key, registry)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return vault, nil
}

// openProxy makes the sandboxes' way out, which never leads to this node's API or to its Redis.
func (n *Node) openProxy(ctx context.Context, vault *egress.Vault, listening string, undo *undo) (*egress.Proxy, error) {
	o, err := n.Settings.Egress.Options()
	if err != nil {
		return nil, err
	}
	o.Vault, o.Log = vault, n.Log
	proxy, err := egress.New(o)
	if err != nil {
		return nil, fmt.Errorf("RUNG_EGRESS_PROXY, or else HTTPS_PROXY or HTTP_PROXY: %w; RUNG_EGRESS_PROXY=none goes without one", err)
	}
	own := []string{listening}
	if advertised, err := url.Parse(n.Settings.AdvertiseURL); err == nil && advertised.Port() != "" {
		own = append(own, advertised.Host)
	}
	proxy.Forbid(func() []string { return own })
	if n.Settings.Clustered() {
		proxy.Forbid(n.followRedis(ctx, undo))
	}
	return proxy, nil
}

// followRedis keeps a list of Redis's addresses, which sentinels may change, until undo has run.
func (n *Node) followRedis(ctx context.Context, undo *undo) func() []string {
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	var known atomic.Pointer[[]string]
	look := func() {
		found, whole := redisstore.Addresses(ctx, string(n.Settings.RedisURL), n.Settings.RedisOptions())
		if whole || known.Load() == nil {
			known.Store(new(slices.Compact(slices.Sorted(slices.Values(found)))))
		}
	}
	look()
	var follower sync.WaitGroup
	follower.Go(func() {
		for {
			select {
			case <-time.After(sentinelPeriod):
				look()
			case <-ctx.Done():
				return
			}
		}
	})
	undo.add(func() error {
		stop()
		follower.Wait()
		return nil
	})
	return func() []string { return *known.Load() }
}
