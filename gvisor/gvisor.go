// Package gvisor is the rung that runs each program under gVisor's user-space
// kernel, in a sandbox of its own. Package linuxtier holds the life cycle.
package gvisor

import (
	"context"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/warmpool/linuxtier"
)

// Options configures the rung.
type Options struct {
	linuxtier.Options
	// Runsc is the operator's own runsc, as a path or a name on PATH. Without it, the pinned one is built.
	Runsc string
}

// New returns at once, and prepares the rung behind. Its status says how far that is.
func New(o Options) tiers.Tier { return linuxtier.New(api.GVisor, o.Options, &backend{own: o.Runsc}) }

// Setup builds runsc, the default image and its snapshots. It is safe to repeat or interrupt.
func Setup(ctx context.Context, o Options, progress func(string)) error {
	return linuxtier.Setup(ctx, api.GVisor, o.Options, progress, &backend{own: o.Runsc})
}

// Check says whether the rung works on this host, by running a program in it. It installs nothing.
func Check(ctx context.Context, o Options) tiers.Status {
	return linuxtier.Check(ctx, api.GVisor, o.Options, &backend{own: o.Runsc})
}
