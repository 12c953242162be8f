package microvm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/guest/remote"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/warmpool/linuxtier"
)

// Figures are the costs of the smallest VM, with plain Python.
type Figures struct {
	// Backend names the VMM. If Emulated, the times say nothing about KVM.
	Backend  string
	Emulated bool
	// Boots and Restores each run from the VMM's start until its Python runner has answered.
	Boots, Restores []time.Duration
	// Runs is the time that each clone then took over print(1+1).
	Runs []time.Duration
	// GuestRAM is in bytes. IdlePrivate is the most that a clone shared with no other before its run.
	GuestRAM, IdlePrivate int64
}

// Measure boots and restores VMs one at a time, outside any pool or cgroup,
// on the first VMM that this host seems to have. Setup must have been run.
func Measure(ctx context.Context, o Options, boots, restores int) (*Figures, error) {
	dir, err := os.MkdirTemp(o.StateDir, "measure")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	r := rig{dir: dir}
	if err := r.prepare(ctx, o); err != nil {
		return nil, err
	}
	figures := &Figures{Backend: r.traits.Backend, Emulated: r.traits.StandIn != "", GuestRAM: r.plan.Size.MemoryMB << 20}
	for i := range max(boots, 1) {
		err := r.with(ctx, "", func(m linuxtier.Machine, agent *remote.Client, took time.Duration) error {
			if figures.Boots = append(figures.Boots, took); i > 0 {
				return nil
			}
			return errors.Join(agent.PrepareCheckpoint(ctx), agent.Close(), m.Checkpoint(ctx, dir))
		})
		if err != nil {
			return nil, err
		}
	}
	for range restores {
		err := r.with(ctx, dir, func(m linuxtier.Machine, agent *remote.Client, took time.Duration) error {
			figures.IdlePrivate = max(figures.IdlePrivate, m.Usage().Memory)
			sink, start := tiers.NewCollector(1024), time.Now()
			outcome, err := agent.Exec(ctx, &tiers.Program{Language: api.Python, Code: []byte("print(1+1)")}, sink)
			figures.Restores, figures.Runs = append(figures.Restores, took), append(figures.Runs, time.Since(start))
			if err == nil && sink.Reply(outcome).Stdout != "2\n" {
				err = fmt.Errorf("a clone gave %+v", sink.Reply(outcome))
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return figures, nil
}

// rig is a backend without the life cycle around it.
type rig struct {
	dir     string
	backend linuxtier.Backend
	traits  linuxtier.Traits
	plan    linuxtier.Plan
}

func (r *rig) prepare(ctx context.Context, o Options) (err error) {
	host := linuxtier.Host{CacheDir: o.CacheDir, Dir: r.dir, AgentPath: o.AgentPath}
	for _, r.backend = range o.backends() {
		if r.traits, err = r.backend.Prepare(ctx, host, func(string) {}); !linuxtier.IsLack(err) {
			break
		}
	}
	if err == nil {
		r.plan.Image, err = o.Images.Get(api.DefaultImage)
	}
	if err == nil {
		r.plan.Size, err = r.backend.Size(api.DefaultLimits())
	}
	return err
}

// with boots a machine, or restores one from a snapshot, and lends it to use once its runner is ready.
func (r *rig) with(ctx context.Context, snapshot string, use func(linuxtier.Machine, *remote.Client, time.Duration) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*r.traits.Patience)
	defer cancel()
	r.plan.Dir = filepath.Join(r.dir, "vm")
	if err := os.Mkdir(r.plan.Dir, 0o700); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(r.plan.Dir) }()
	var m linuxtier.Machine
	start := time.Now()
	if snapshot == "" {
		m, err = r.backend.Boot(ctx, r.plan)
	} else {
		m, err = r.backend.Restore(ctx, r.plan, snapshot)
	}
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, m.Err())
		}
		_ = m.Destroy()
	}()
	conn, err := m.Channel(ctx)
	if err != nil {
		return err
	}
	agent, err := remote.Connect(ctx, conn, remote.Image{Env: r.plan.Image.Env})
	if err != nil {
		return err
	}
	defer agent.Close()
	if snapshot == "" {
		err = agent.Warm(ctx, remote.Python)
	} else {
		err = agent.Restored(ctx)
	}
	if err != nil {
		return err
	}
	return use(m, agent, time.Since(start))
}
