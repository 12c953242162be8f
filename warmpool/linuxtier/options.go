package linuxtier

import (
	"cmp"
	"log/slog"
	"runtime"

	"github.com/rung/rung/image"
)

// Options configures a rung. The first four are required.
type Options struct {
	// CacheDir holds snapshots and what backends build. Servers can share it.
	CacheDir string
	// StateDir holds a folder for each running server, by which the next one
	// finds what a killed one left. Servers can share it.
	StateDir string
	// AgentPath is the rung-guest program.
	AgentPath string
	Images    *image.Store
	// Slots is how many sandboxes are held at once: by default four for each CPU.
	Slots int
	// QueueDepth is how many more runs may wait: by default 256.
	QueueDepth int
	// MemoryBudgetMB bounds the idle sandboxes together: by default 1,024. Below zero, none are kept.
	MemoryBudgetMB int64
	Log            *slog.Logger
}

func (o Options) withDefaults() Options {
	o.Slots = cmp.Or(o.Slots, 4*runtime.GOMAXPROCS(0))
	o.QueueDepth = cmp.Or(o.QueueDepth, 256)
	o.MemoryBudgetMB = cmp.Or(o.MemoryBudgetMB, 1024)
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	return o
}
