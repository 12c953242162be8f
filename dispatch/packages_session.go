package dispatch

import (
	"context"
	"slices"

	"github.com/rung/rung/internal/pkgspec"
	"github.com/rung/rung/session"
	"github.com/rung/rung/tiers"
)

// mount gives a session's fresh Box its packages. The cached layer serves at
// any age, so that a loss of state changes no versions if that can be helped.
func (h *hooks) mount(ctx context.Context, r *session.Record, g *grant, box tiers.Box) error {
	list, _ := pkgspec.ParseList(g.Packages, pkgspec.Pip) // They were read when it was made.
	owner, alive := h.owner(r)
	// With packages off it takes no work, and wakes only to give its files.
	if len(list) == 0 || h.packages == nil || !alive {
		return nil
	}
	o := orderOf(r.ID, owner, r.Image, list, &r.Route, g.Override)
	key, err := h.packages.key(o)
	if err != nil {
		return err
	}
	layer := h.packages.Cache.Find(key)
	if layer == nil {
		if _, refusal := h.packages.admit(g.Packages, pkgspec.Pip); refusal != nil {
			return nil //nolint:nilerr // As above.
		}
		if layer, _, err = h.layer(ctx, o, r.Tier, r.Route.StandIn); err != nil {
			return err
		}
	}
	defer layer.Close()
	return layer.MountOn(ctx, box)
}

// samePackages reports whether a cell's are its session's, however they are spelt. A bare name is pip's in both.
func samePackages(cell, made []string) bool {
	a, err := pkgspec.ParseList(cell, pkgspec.Pip)
	b, _ := pkgspec.ParseList(made, pkgspec.Pip)
	return err == nil && slices.Equal(a, b)
}
