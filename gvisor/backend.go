package gvisor

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gvisor/runsc"
	"github.com/rung/rung/image"
	"github.com/rung/rung/internal/cachedir"
	"github.com/rung/rung/internal/cgroup"
	"github.com/rung/rung/warmpool/linuxtier"
)

// patience is far above need, so that a loaded host isn't taken for one that can't run gVisor.
const patience = 2 * time.Minute

// backend implements linuxtier.Backend.
type backend struct {
	own       string
	runsc     *runsc.Binary
	agentDisk string
}

func (b *backend) Prepare(ctx context.Context, host linuxtier.Host, progress func(string)) (traits linuxtier.Traits, err error) {
	if err := checkHost(ctx); err != nil {
		return traits, err
	}
	if b.runsc, err = findRunsc(ctx, b.own, host, progress); err != nil {
		return traits, err
	}
	b.agentDisk = filepath.Join(host.Dir, "agent.erofs")
	diskHash, err := packAgent(ctx, host.AgentPath, b.agentDisk)
	if err != nil {
		return traits, err
	}
	shape, err := json.Marshal(agentSpec(&image.Image{}, ""))
	if err != nil {
		return traits, err
	}
	traits = linuxtier.Traits{
		Backend: "runsc " + b.runsc.Version, Patience: patience, WatchMemory: host.Cgroup.Has(cgroup.Memory),
		Key: cachedir.Key(b.runsc.Key, diskHash, string(shape), strings.Join(runsc.Flags(), " ")),
	}
	// The agent enforces the other limits.
	if !host.Cgroup.Has(cgroup.Memory) {
		traits.Unenforced = append(traits.Unenforced, "memory_mb")
	}
	if !host.Cgroup.Has(cgroup.CPU) {
		traits.Unenforced = append(traits.Unenforced, "cpus")
	}
	return traits, nil
}

func findRunsc(ctx context.Context, own string, host linuxtier.Host, progress func(string)) (*runsc.Binary, error) {
	if own != "" {
		binary, err := runsc.Own(ctx, own)
		if err != nil {
			return nil, fmt.Errorf("RUNG_RUNSC is of no use: %w; correct it, or unset it to have runsc built", err)
		}
		return binary, nil
	}
	if binary, err := runsc.Built(host.CacheDir); err == nil {
		return binary, nil
	}
	if err := runsc.CanBuild(); err != nil {
		return nil, linuxtier.Lack(err)
	}
	if !host.Install {
		return nil, fmt.Errorf("runsc hasn't been built: %w", linuxtier.ErrNotSetUp)
	}
	return runsc.Build(ctx, host.CacheDir, progress)
}

// Size rounds the CPUs up to a power of two, at least 2. A guest's count of CPUs
// is fixed when it boots, and the host's would make pools of threads far too large.
func (b *backend) Size(limits api.Limits) (linuxtier.Size, error) {
	cpus := math.Exp2(math.Ceil(math.Log2(max(limits.CPUs, 2))))
	return linuxtier.Size{CPUs: int64(min(cpus, float64(runtime.NumCPU())))}, nil
}

func (b *backend) Boot(_ context.Context, plan linuxtier.Plan) (linuxtier.Machine, error) {
	return b.start(plan, "run")
}

func (b *backend) Restore(_ context.Context, plan linuxtier.Plan, snapshot string) (linuxtier.Machine, error) {
	return b.start(plan, "restore", "--image-path="+snapshot)
}

// Sweep is for hosts without cgroups, where a sandbox that was being started
// just as the server died may have missed its parent-death signal. runsc's
// mounts are all in the sandboxes' own namespaces.
func (b *backend) Sweep(dir string) error {
	all, err := os.ReadDir("/proc")
	if err != nil {
		return err
	}
	for _, entry := range all {
		runsc.KillSentry(entry.Name(), func(id string) bool { return strings.HasPrefix(id, filepath.Base(dir)+"-") })
	}
	return nil
}
