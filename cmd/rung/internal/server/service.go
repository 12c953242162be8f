package server

import (
	"context"
	"errors"
	"sync"

	"github.com/rung/rung/api"
	"github.com/rung/rung/cluster"
	"github.com/rung/rung/dispatch"
	"github.com/rung/rung/gateway"
	"github.com/rung/rung/gateway/metrics"
	"github.com/rung/rung/image"
	"github.com/rung/rung/tenants/audit"
	"github.com/rung/rung/tenants/quota"
	"github.com/rung/rung/tiers"
)

// service is the two ways by which runs come in.
type service struct {
	front *gateway.Server
	// peers is nil on a single node.
	peers *cluster.Cluster
}

// assemble builds what stands between a request and the rungs. Peers can hand runs over from then on.
func (n *Node) assemble(ctx context.Context, st *state, rungs []tiers.Tier, images *image.Store, keys keys, undo *undo) (sv service, err error) {
	s := n.Settings
	trail := audit.New(st.ledger, audit.Options{Node: s.Node, Retention: s.AuditRetention, MaxRecords: int64(s.AuditRecords), Log: n.Log})
	undo.add(trail.Close)
	meter := quota.New(st.ledger, quota.Options{Node: s.Node, Log: n.Log})
	undo.add(meter.Close)
	recorder := metrics.New(metrics.Options{Node: s.Node, Version: n.Version, Redis: st.redis, Log: n.Log})
	undo.add(recorder.Close)

	if s.Clustered() {
		sv.peers, err = cluster.Join(ctx, cluster.Options{
			Node: s.Node, Zone: api.Zone(s.Zone), Key: string(s.ClusterKey), Listen: string(s.PeerListen), AdvertiseURL: s.AdvertiseURL,
			API: st.listening, Redis: st.redis, Tiers: rungs, Images: images, Log: n.Log,
		})
		if err != nil {
			return sv, err
		}
		undo.add(sv.peers.Close)
		st.proxy.Forbid(sv.peers.Addresses)
	}
	packages, err := n.offerPackages(images)
	if err != nil {
		return sv, err
	}
	files, err := n.openLocker(st.registry, undo)
	if err != nil {
		return sv, err
	}
	sessions, err := n.openSessions(rungs, undo)
	if err != nil {
		return sv, err
	}
	dispatcher := dispatch.New(dispatch.Options{
		Node: s.Node, Tiers: rungs, GVisorForMicroVM: s.GVisorForMicroVM, WasmBudget: s.WasmBudget, Languages: images.Languages,
		Cluster: sv.peers, Zone: api.Zone(s.Zone), Zoning: func() bool { return st.registry.Settings().Zoning },
		Sessions: sessions, Locker: files, Tenants: st.registry, Egress: st.proxy, Vault: st.vault, Packages: packages,
		Meter: meter, Audit: trail, Observe: recorder.Observe, Log: n.Log,
	})
	if sv.peers != nil {
		sv.peers.Serve(dispatcher.Host(st.registry.CallerByKeyID))
	}
	sv.front = gateway.New(gateway.Options{
		Dispatcher: dispatcher, Tenants: st.registry, Meter: meter, Audit: trail, Metrics: recorder, Vault: st.vault, Images: images,
		AdminKey: keys.admin, MetricsKey: string(s.MetricsKey), SessionSalt: keys.session, DashboardHosts: s.DashboardHosts,
		Certificates: n.certificates, Backup: st.backup,
		Version: n.Version, MaxBodyBytes: int64(s.MaxBodyMB) << 20, Log: n.Log,
	})
	return sv, nil
}

// drain shuts both ways at once, and waits for the runs that came by them, or for ctx.
func (sv service) drain(ctx context.Context) error {
	var peersErr error
	var peers sync.WaitGroup
	if sv.peers != nil {
		peers.Go(func() { peersErr = sv.peers.Drain(ctx) })
	}
	err := sv.front.Shutdown(ctx)
	peers.Wait()
	return errors.Join(err, peersErr)
}
