package cluster

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"maps"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rung/rung/api"
	"github.com/rung/rung/image"
	"github.com/rung/rung/internal/cachedir"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/warmpool"
)

const (
	// format is the version of a record, and of the calls between nodes.
	format = 1
	// beatEvery is how often a node writes its record and reads the others'.
	beatEvery = 500 * time.Millisecond
	// stockEvery is how often it looks whether its warm sandboxes have changed.
	stockEvery = 25 * time.Millisecond
)

var (
	//go:embed exchange.lua
	exchangeSource string
	exchangeScript = redis.NewScript(exchangeSource)
)

// record is what a node says of itself.
type record struct {
	Format int `json:"format"`
	// Instance is new at each start.
	Instance string                    `json:"instance"`
	Node     string                    `json:"node"`
	Zone     api.Zone                  `json:"zone"`
	URL      string                    `json:"url"`
	Arch     string                    `json:"arch"`
	Recipe   string                    `json:"recipe"`
	Draining bool                      `json:"draining,omitempty"`
	Left     bool                      `json:"left,omitempty"`
	Rungs    map[api.Tier]tiers.Status `json:"rungs,omitempty"`
	Images   []*image.Image            `json:"images,omitempty"`
	// API is where it listens for clients.
	API string `json:"api,omitempty"`
	Offer
}

// listeners are host:port of the node's two, as a sandbox on another might reach them.
func (r *record) listeners() []string {
	peer := strings.TrimPrefix(r.URL, "https://")
	bound, err := netip.ParseAddrPort(r.API)
	if err != nil {
		return []string{peer}
	}
	host, _, _ := net.SplitHostPort(peer)
	all := []string{peer, net.JoinHostPort(host, strconv.Itoa(int(bound.Port())))}
	// On another host, these two kinds would name that host.
	if !bound.Addr().IsUnspecified() && !bound.Addr().IsLoopback() {
		all = append(all, r.API)
	}
	return all
}

// serverName is the name in the node's certificate, so that no other can answer at its address.
func (r *record) serverName() string {
	return cachedir.Key(r.Instance, string(r.Zone)) + ".rung.invalid"
}

func (c *Cluster) keepBeating() {
	beat, stock := time.NewTicker(beatEvery), time.NewTicker(stockEvery)
	defer beat.Stop()
	defer stock.Stop()
	if len(c.lenders) == 0 {
		stock.Stop()
	}
	for {
		select {
		case <-c.ctx.Done():
			return
		case <-beat.C:
			c.beat()
		case <-c.news:
			c.beat()
		case done := <-c.refreshes:
			c.look(done)
		case <-stock.C:
			if !c.cutOff.Load() && c.leases.Stock(c.stock()) {
				c.withRedis(c.leases.Publish)
			}
		}
	}
}

// beat publishes all there is to say of this node, so it also mends a Redis that came back empty.
func (c *Cluster) beat() {
	own := c.self
	own.Draining, own.Rungs, own.Images = c.Draining(), c.host.Rungs(), c.offeredImages()
	c.leases.Stock(c.stock())
	c.withRedis(func(ctx context.Context) error {
		if err := c.exchange(ctx, &own); err != nil || len(c.lenders) == 0 {
			return err
		}
		return c.leases.Publish(ctx)
	})
}

// Refresh brings Peers up to date, unless Redis is away or ctx ends first. A nil Cluster has nothing to learn.
func (c *Cluster) Refresh(ctx context.Context) {
	if c == nil || c.cutOff.Load() {
		return
	}
	done := make(chan struct{})
	for ask := c.refreshes; ; ask = nil {
		select {
		case ask <- done:
			continue
		case <-done:
		case <-ctx.Done():
		case <-c.ctx.Done():
		}
		return
	}
}

// look reads the records once, for all who are waiting in Refresh.
func (c *Cluster) look(first chan struct{}) {
	for done := first; done != nil; {
		defer close(done)
		select {
		case done = <-c.refreshes:
		default:
			done = nil
		}
	}
	if !c.cutOff.Load() {
		c.withRedis(func(ctx context.Context) error { return c.exchange(ctx, nil) })
	}
}

func (c *Cluster) withRedis(call func(context.Context) error) {
	ctx, cancel := context.WithTimeout(c.ctx, c.silence/2)
	defer cancel()
	switch err := call(ctx); {
	case c.ctx.Err() != nil:
	case err != nil && !c.cutOff.Swap(true):
		c.log.Warn("Redis doesn't answer; runs go to this node's rungs and to the peers last seen, without leases", "error", err)
	case err == nil && c.cutOff.Swap(false):
		c.log.Info("Redis answers again, and this node's record and leases are published")
	}
}

func (c *Cluster) stock() map[warmpool.Kind]int {
	stock := map[warmpool.Kind]int{}
	if !c.Draining() {
		for _, lender := range c.lenders {
			maps.Copy(stock, lender.Stock())
		}
	}
	return stock
}

// exchange writes own, unless it is nil, and brings the view of the peers up to date.
func (c *Cluster) exchange(ctx context.Context, own *record) error {
	var sealed []byte
	if own != nil {
		data, err := json.Marshal(own)
		if err != nil {
			return err
		}
		sealed = c.keys.seal(data)
	}
	keys := []string{"rung:nodes:records", "rung:nodes:deadlines"}
	live, err := exchangeScript.Run(ctx, c.redis, keys, c.self.Instance, sealed, c.silence.Milliseconds()).StringSlice()
	if err == nil {
		c.see(live)
	}
	return err
}

// leave says goodbye. A record that merely vanished could be one that Redis lost.
func (c *Cluster) leave(ctx context.Context) {
	if c.host == nil || c.cutOff.Load() {
		return
	}
	own := c.self
	own.Left = true
	c.leases.Stock(nil)
	if err := errors.Join(c.exchange(ctx, &own), c.leases.Publish(ctx)); err != nil {
		c.log.Warn("the peers weren't told that this node is leaving, and will notice its silence", "error", err)
	}
}
