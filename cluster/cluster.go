// Package cluster joins nodes into one service. Through Redis they learn of each
// other and lease warm sandboxes. Runs, images and calls to sessions go from node
// to node, over mutual TLS.
package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/singleflight"

	"github.com/rung/rung/api"
	"github.com/rung/rung/image"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/warmpool"
	"github.com/rung/rung/warmpool/lease"
)

// DefaultSilence is how long a node may go unheard before it counts as dead.
const DefaultSilence = 10 * time.Second

// Options configure a node.
type Options struct {
	// Node is its name, in replies and reports.
	Node string
	// Zone is public unless set.
	Zone api.Zone
	// Key is the secret that all nodes share. CheckKey says what will do.
	Key string
	// Listen is the address for peers. Port 0 picks a free one.
	Listen string
	// AdvertiseURL is https://HOST:PORT, where peers reach Listen. By default it
	// is the listener's address, with the host's name if that is every interface.
	AdvertiseURL string
	// API is the address at which the node listens for clients. Peers keep their sandboxes from it.
	API string
	// Redis and Tiers stay the caller's to close.
	Redis  redis.UniversalClient
	Tiers  []tiers.Tier
	Images *image.Store
	// Silence is DefaultSilence unless set.
	Silence time.Duration
	// Log may be nil.
	Log *slog.Logger
}

// Cluster is one node's place among the others. It is safe for concurrent use.
type Cluster struct {
	self     record
	keys     *keys
	redis    redis.UniversalClient
	images   *image.Store
	lenders  []warmpool.Lender
	leases   *lease.Owner
	silence  time.Duration
	log      *slog.Logger
	listener net.Listener
	server   *http.Server
	host     Host
	fetches  singleflight.Group

	// ctx lasts until Close.
	ctx    context.Context
	cancel context.CancelFunc
	// beating is the work that keeps this node's record in Redis, and news hurries it.
	beating sync.WaitGroup
	news    chan struct{}
	// refreshes takes a channel, to close once Peers has been read afresh.
	refreshes chan chan struct{}

	peers atomic.Pointer[[]*Peer]
	// cutOff is true while Redis doesn't answer.
	cutOff atomic.Bool
	// warned holds the subjects of the warnings that are logged only once. Only beat uses it.
	warned map[string]bool

	mu       sync.Mutex
	draining bool
	// guests are the peers' runs and errands that are here.
	guests sync.WaitGroup
}

// Join listens for peers and learns who they are. They learn of this node at Serve. The caller must Close it.
func Join(ctx context.Context, o Options) (*Cluster, error) {
	c := &Cluster{
		self: record{
			Format: format, Instance: rand.Text(), Node: o.Node, Zone: cmp.Or(o.Zone, api.ZonePublic), Arch: runtime.GOARCH,
			Recipe: image.Recipe(), API: o.API,
		},
		redis: o.Redis, images: o.Images, silence: cmp.Or(o.Silence, DefaultSilence),
		log: cmp.Or(o.Log, slog.New(slog.DiscardHandler)), news: make(chan struct{}, 1), warned: map[string]bool{},
		refreshes: make(chan chan struct{}),
	}
	var err error
	if c.keys, err = deriveKeys(o.Key, c.self.serverName()); err != nil {
		return nil, err
	}
	if c.listener, c.self.URL, err = listen(o.Listen, o.AdvertiseURL); err != nil {
		return nil, err
	}
	for _, tier := range o.Tiers {
		if lender, ok := tier.(warmpool.Lender); ok {
			c.lenders = append(c.lenders, lender)
		}
	}
	c.leases, c.server = lease.NewOwner(o.Redis, c.self.Instance, c.silence), c.newServer()
	c.peers.Store(new([]*Peer))
	if err := c.exchange(ctx, nil); err != nil {
		return nil, errors.Join(fmt.Errorf("reading the cluster's nodes from Redis: %w; check RUNG_REDIS_URL", err), c.listener.Close())
	}
	c.ctx, c.cancel = context.WithCancel(context.WithoutCancel(ctx))
	return c, nil
}

// Serve offers host's rungs to the peers, and keeps Peers current. It returns at once, and is called once.
func (c *Cluster) Serve(host Host) {
	c.host, c.self.Offer = host, host.Offer()
	go func() {
		if err := c.server.ServeTLS(c.listener, "", ""); c.ctx.Err() == nil {
			c.log.Error("this node can no longer be reached by its peers", "error", err)
		}
	}()
	c.beat()
	c.beating.Go(c.keepBeating)
	c.log.Info("joined the cluster", "node", c.self.Node, "zone", c.self.Zone, "url", c.self.URL, "peers", len(c.Peers()))
}

// Addresses are host:port of this node's listeners, and of every peer's. A nil Cluster has none.
func (c *Cluster) Addresses() []string {
	if c == nil {
		return nil
	}
	addresses := append(c.self.listeners(), c.listener.Addr().String())
	for _, p := range c.Peers() {
		addresses = append(addresses, p.record.listeners()...)
	}
	return addresses
}

// Drain takes no more runs from peers, and waits for those that are here to
// end, or for ctx. This node can still hand runs to others.
func (c *Cluster) Drain(ctx context.Context) error {
	c.mu.Lock()
	c.draining = true
	c.mu.Unlock()
	select {
	case c.news <- struct{}{}:
	default:
	}
	gone := make(chan struct{})
	go func() {
		c.guests.Wait()
		close(gone)
	}()
	select {
	case <-gone:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Draining reports whether Drain was called.
func (c *Cluster) Draining() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.draining
}

// Close leaves the cluster, and cancels the peers' runs that are still here.
func (c *Cluster) Close() error {
	c.cancel()
	c.beating.Wait()
	// Neither a slow peer nor a silent Redis may hold up the end for long.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.ctx), c.silence/5)
	defer cancel()
	var leaving sync.WaitGroup
	leaving.Go(func() { c.leave(ctx) })
	_ = c.Drain(ctx)
	for _, p := range c.Peers() {
		p.link.transport.CloseIdleConnections()
	}
	_ = c.server.Shutdown(ctx) // It lets the last replies out.
	err := c.server.Close()
	_ = c.listener.Close() // The server has closed it, unless it never served.
	leaving.Wait()
	return err
}
