package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/rung/rung/api"
)

// Sighting is a live node, as Survey found it.
type Sighting struct {
	Node, URL string
	Zone      api.Zone
	// Fault is why this host couldn't call it, or nil.
	Fault error
}

// Survey calls every live node as a peer would, without joining them. The
// warnings tell of nodes that a server with this key would ignore.
func Survey(ctx context.Context, client redis.UniversalClient, key string) (nodes []Sighting, warnings []string, err error) {
	c := &Cluster{redis: client, silence: DefaultSilence, log: slog.New(slog.DiscardHandler), warned: map[string]bool{}}
	if c.keys, err = deriveKeys(key, c.self.serverName()); err != nil {
		return nil, nil, err
	}
	c.peers.Store(new([]*Peer))
	if err := c.exchange(ctx, nil); err != nil {
		return nil, nil, fmt.Errorf("reading the cluster's nodes from Redis: %w", err)
	}
	nodes = make([]Sighting, len(c.Peers()))
	var calls sync.WaitGroup
	for i, p := range c.Peers() {
		calls.Go(func() {
			nodes[i] = Sighting{Node: p.Name(), URL: p.record.URL, Zone: p.Zone(), Fault: p.link.knock(ctx)}
		})
	}
	calls.Wait()
	return nodes, slices.Sorted(maps.Keys(c.warned)), nil
}

// knock takes any answer, since one shows that each end accepted the other's certificate.
func (l *link) knock(ctx context.Context) error {
	defer l.transport.CloseIdleConnections()
	req, err := http.NewRequestWithContext(ctx, http.MethodHead, l.url, nil)
	if err != nil {
		return err
	}
	resp, err := l.transport.RoundTrip(req)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}
