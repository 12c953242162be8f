package linuxtier

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/rung/rung/guest/remote"
	"github.com/rung/rung/image"
	"github.com/rung/rung/internal/cachedir"
	"github.com/rung/rung/warmpool"
	"github.com/rung/rung/warmpool/linuxtier/internal/snapshots"
)

// templateLife is how long a template that nobody asks for keeps its snapshot held.
const templateLife = time.Hour

// engine is a prepared backend, with its templates and its pool.
type engine struct {
	backend   Backend
	traits    Traits
	site      *site
	image     *image.Image
	snapshots snapshots.Store
	log       *slog.Logger
	pool      *warmpool.Pool[*template, *guest]

	ctx    context.Context
	cancel context.CancelFunc
	work   sync.WaitGroup

	mu        sync.Mutex
	templates map[string]*template
}

func (e *engine) open(ctx context.Context, o Options) {
	e.ctx, e.cancel = context.WithCancel(ctx)
	e.templates = map[string]*template{}
	// Refills leave half of the CPUs to the programs.
	cpus := runtime.GOMAXPROCS(0)
	sizing := warmpool.Sizing{Budget: o.MemoryBudgetMB << 20, PerKind: 2 * o.Slots, Refills: max(1, cpus/2), Starts: max(2, cpus)}
	e.pool = warmpool.NewPool(sizing, func(ctx context.Context, t *template) (*guest, error) {
		g, err := t.start(ctx)
		if err != nil && ctx.Err() == nil {
			e.log.Error("a sandbox can't be started", "image", t.plan.Image.Name, "runtime", t.runtime, "error", err)
		}
		return g, err
	})
}

// template finds or makes a template. A new one sets about getting its snapshot.
func (e *engine) template(plan Plan, rt remote.Runtime, pin bool) *template {
	img := plan.Image
	key := cachedir.Key(e.traits.Key, hostIdentity(), e.site.AgentHash,
		img.Digest, img.Path, cachedir.Key(img.Env...), string(rt), fmt.Sprint(plan.Size))
	// Images that share a file share snapshots, but each has its own languages.
	name := fmt.Sprint(key, img.Languages, plan.Kept)
	e.mu.Lock()
	defer e.mu.Unlock()
	t := e.templates[name]
	if t == nil {
		e.forgetLocked()
		t = &template{engine: e, plan: plan, runtime: rt, key: key, tried: make(chan struct{})}
		e.templates[name] = t
		t.mu.Lock()
		t.closed = e.ctx.Err() != nil
		t.renewLocked()
		t.mu.Unlock()
	}
	t.usedAt, t.pinned = time.Now(), t.pinned || pin
	return t
}

func (e *engine) forgetLocked() {
	for name, t := range e.templates {
		if !t.pinned && time.Since(t.usedAt) > templateLife {
			t.close()
			delete(e.templates, name)
		}
	}
}

func (e *engine) close() {
	e.cancel()
	e.pool.Close()
	e.mu.Lock()
	for _, t := range e.templates {
		t.close()
	}
	e.mu.Unlock()
	e.work.Wait()
}

// hostIdentity is what every snapshot depends on: the kernel, the CPU's model and features, and the user.
var hostIdentity = sync.OnceValue(func() string {
	kernel, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	parts := []string{runtime.GOARCH, string(kernel), fmt.Sprint(os.Geteuid(), runtime.NumCPU())}
	cpus, _ := os.ReadFile("/proc/cpuinfo")
	first, _, _ := strings.Cut(string(cpus), "\n\n")
	for line := range strings.Lines(first) {
		switch name, _, _ := strings.Cut(line, ":"); strings.TrimSpace(name) {
		case "model name", "model", "flags", "Features", "CPU part":
			parts = append(parts, line)
		}
	}
	return cachedir.Key(parts...)
})
