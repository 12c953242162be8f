// Package microvm is the rung on which each run has a kernel of its own. It
// gives package linuxtier its machines: Firecracker's, or else QEMU's.
package microvm

import (
	"context"
	"fmt"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/warmpool/linuxtier"
)

// The values of Options.VMM.
const (
	// Auto takes Firecracker where it works, and otherwise QEMU.
	Auto        = "auto"
	Firecracker = "firecracker"
	QEMU        = "qemu"
)

// Options configures the rung.
type Options struct {
	linuxtier.Options
	// VMM is Auto if empty.
	VMM string
	// AllowEmulated lets QEMU run without KVM where nothing runs with it. That is no security boundary.
	AllowEmulated bool
	// FirecrackerPath and JailerPath are looked for on PATH if empty.
	FirecrackerPath, JailerPath string
	// BootTimeout is how long a VM may take to answer: by default 30 s, or
	// 5 minutes when emulated. A VMM whose first VM misses it is passed over.
	BootTimeout time.Duration
}

// Validate refuses options that could never work.
func (o Options) Validate() error {
	switch o.VMM {
	case "", Auto, Firecracker, QEMU:
		return nil
	}
	return fmt.Errorf("RUNG_VMM is %q; it must be %s, %s or %s", o.VMM, Auto, Firecracker, QEMU)
}

// New returns at once, and prepares the rung behind. Its Status says how far that is.
func New(o Options) *linuxtier.Tier {
	return linuxtier.New(api.MicroVM, o.Options, o.backends()...)
}

// Setup fetches the kernel, proves a VMM with a canary, and makes the default
// snapshots. linuxtier.IsLack tells a host that can't offer the rung.
func Setup(ctx context.Context, o Options, progress func(string)) error {
	return linuxtier.Setup(ctx, api.MicroVM, o.Options, progress, o.backends()...)
}

// Check says whether the rung would be available. It installs nothing.
func Check(ctx context.Context, o Options) tiers.Status {
	return linuxtier.Check(ctx, api.MicroVM, o.Options, o.backends()...)
}

// backends lists the ways to run a VM that the options allow, the strongest first.
func (o Options) backends() []linuxtier.Backend {
	var list []linuxtier.Backend
	if o.VMM != QEMU {
		list = append(list, &backend{options: o, way: onFirecracker})
	}
	if o.VMM != Firecracker {
		list = append(list, &backend{options: o, way: onQEMU})
	}
	if o.VMM != Firecracker && o.AllowEmulated {
		list = append(list, &backend{options: o, way: emulated})
	}
	return list
}
