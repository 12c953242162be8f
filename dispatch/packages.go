package dispatch

import (
	"context"
	"fmt"
	"io"
	"maps"
	"runtime"
	"slices"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/classifier"
	"github.com/rung/rung/egress"
	"github.com/rung/rung/image/layers"
	"github.com/rung/rung/internal/pkgspec"
	"github.com/rung/rung/tenants"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/warmpool"
)

// Packages is what the operator offers.
type Packages struct {
	Cache    *layers.Cache
	Pip, NPM *Index
	Names    pkgspec.Names
	// CA holds certificates in PEM that an index may have as its authority, besides those of the image.
	CA []byte
	// Digest gives that of an image of this node.
	Digest func(image string) (string, error)
}

// newInstallQueue bounds a node's installs, and shares them among tenants. A Box's commands take no slot of their rung.
func newInstallQueue() *warmpool.Queue {
	const depth = 256
	return warmpool.NewQueue("", max(2, runtime.GOMAXPROCS(0)/2), depth).WithSpares(1)
}

// admit reads a request's packages, and checks that they are offered. p may be nil.
func (p *Packages) admit(entries []string, bare pkgspec.Manager) (pkgspec.List, error) {
	list, err := pkgspec.ParseList(entries, bare)
	if len(list) > 0 && p == nil {
		return nil, api.Errorf(api.CodeForbidden, "packages: the operator has turned them off with RUNG_PACKAGES; leave them out, or use an image that has them")
	}
	for _, s := range list {
		if !p.Names.Allow(s) {
			return nil, api.Errorf(api.CodeForbidden, "packages: %s:%s isn't in RUNG_PACKAGES_ALLOW; leave it out, or have the operator add it", s.Manager, s.Name)
		}
	}
	return list, err
}

// configure points a sandbox's own pip and npm at each index that it may reach. p may be nil.
func (p *Packages) configure(wiring tiers.Wiring, allow []string) tiers.Wiring {
	indexes := p.within(allow)
	for _, x := range indexes {
		env := x.env()
		maps.Copy(env, wiring.Env)
		wiring.Env = env
	}
	if len(indexes) > 0 {
		wiring.CA = slices.Concat(p.CA, wiring.CA)
	}
	return wiring
}

// logins are those of the indexes that a key's programs may reach. With one, they would get round a list of names.
func (p *Packages) logins(key *api.Key, allow []string) (logins []egress.Secret) {
	for _, x := range p.within(allow) {
		if len(p.Names) == 0 && slices.Contains(key.Scopes, api.ScopePackages) {
			logins = append(logins, x.policy.Secrets...)
		}
	}
	return logins
}

// within gives the indexes that allow reaches. A sandbox's own clients know a public one, so that counts only if there is a CA to trust.
func (p *Packages) within(allow []string) (reached []*Index) {
	if p == nil {
		return nil
	}
	for _, x := range []*Index{p.Pip, p.NPM} {
		if x.public != nil && len(p.CA) == 0 {
			continue
		}
		if x, err := x.resolve(); err == nil && x.within(allow) {
			reached = append(reached, x)
		}
	}
	return reached
}

// indexes gives those that a list needs.
func (p *Packages) indexes(list pkgspec.List) (_ map[pkgspec.Manager]*Index, err error) {
	all, needed := map[pkgspec.Manager]*Index{pkgspec.Pip: p.Pip, pkgspec.NPM: p.NPM}, map[pkgspec.Manager]*Index{}
	for _, s := range list {
		if needed[s.Manager], err = all[s.Manager].resolve(); err != nil {
			return nil, err
		}
	}
	return needed, nil
}

func (p *Packages) key(o *order) (layers.Key, error) {
	digest, err := p.Digest(o.image)
	return layers.Key{Owner: o.caller.Owner(), Image: digest, Index: p.Pip.name() + " " + p.NPM.name(), Packages: o.list}, err
}

// order is a run's or a session's call for packages.
type order struct {
	id, image string
	caller    *tenants.Caller
	list      pkgspec.List
	// rungs may install them.
	rungs []api.Tier
}

func orderOf(id string, caller *tenants.Caller, image string, list pkgspec.List, route *api.Route, override bool) *order {
	o := &order{id: id, image: image, caller: caller, list: list, rungs: classifier.InstallRungs(route)}
	if override {
		o.rungs = append(o.rungs, api.GVisor)
	}
	return o
}

// layer finds an order's packages, or installs them, for a sandbox of this node. The caller closes it. how is for the route.
func (d *Dispatcher) layer(ctx context.Context, o *order, on api.Tier, standIn api.StandIn) (_ *layers.Layer, how string, _ error) {
	rung, err := d.installer(o, on, standIn)
	if err != nil {
		return nil, "", err
	}
	key, err := d.packages.key(o)
	if err != nil {
		return nil, "", err
	}
	began := time.Now()
	layer, err := d.packages.Cache.Get(ctx, key, func(ctx context.Context, tar io.Writer) (int64, error) {
		room, err := d.install(ctx, o, rung, tar)
		if now, _ := d.packages.Digest(o.image); err == nil && now != key.Image {
			return 0, api.Errorf(api.CodeInstallFailed, "packages: the image %q was replaced during the install; try again", o.image)
		}
		return room, err
	})
	switch {
	case err != nil:
		return nil, "", err
	case layer.Made.Before(began):
		return layer, "the packages come from the tenant's cache", nil
	}
	return layer, fmt.Sprintf("the packages were installed first, in %.1f s", time.Since(began).Seconds()), nil
}

// installer is the sandbox's own rung if that may install, and else this node's microVMs, which always may.
// Its refusal sends a run on to the next node.
func (d *Dispatcher) installer(o *order, on api.Tier, standIn api.StandIn) (tiers.Keeper, error) {
	rung := d.ladder.rungs[on]
	if standIn != api.StandInGVisor && !slices.Contains(o.rungs, on) {
		s, _ := d.ladder.step(api.MicroVM, terms{})
		if rung = s.local; rung == nil {
			return nil, api.Errorf(api.CodeTierUnavailable,
				"packages: an install reaches the index, which at this risk only a microVM may, and node %s has none: %s", d.node, reasonOf(d.ladder.status(api.MicroVM)))
		}
	}
	keeper, ok := rung.Tier.(tiers.Keeper)
	if !ok || d.egress == nil {
		return nil, api.Errorf(api.CodeTierUnavailable, "packages: node %s can't install them on the %s rung; leave them out", d.node, rung.Name())
	}
	return keeper, nil
}

// install gives the installer nothing of the request but its image and its list.
func (d *Dispatcher) install(ctx context.Context, o *order, rung tiers.Keeper, tar io.Writer) (int64, error) {
	p, owner := d.packages, o.caller.Owner()
	indexes, err := p.indexes(o.list)
	if err != nil {
		return 0, err
	}
	err = d.installs.Enter(ctx, owner, p.Cache.Options().Timeout)
	if api.CodeOf(err) == api.CodeOverloaded {
		return 0, warmpool.Overloaded(rung.Name(), "has too many installs of packages waiting")
	} else if err != nil {
		return 0, err
	}
	defer d.installs.Leave(owner)
	return p.Cache.Install(ctx, layers.Install{
		Rung: rung, Owner: owner, Image: o.image, Packages: o.list, CA: p.CA,
		Index: func(manager pkgspec.Manager) (layers.Gate, map[string]string) {
			x := indexes[manager]
			policy := func() (egress.Policy, error) { return x.policy, nil }
			return d.egress.Open(egress.Grant{ID: o.id, Tenant: o.caller.Tenant.Name, Policy: policy}), x.env()
		},
		Spent: func(cpu time.Duration) {
			d.log.Info("an install of packages ended", "id", o.id, "tenant", o.caller.Tenant.Name, "tier", rung.Name(), "cpu", cpu)
			if d.meter != nil {
				d.meter.Spend(o.caller, rung.Name(), cpu)
			}
		},
	}, tar)
}
