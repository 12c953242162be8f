package linuxtier

import (
	"context"
	"math"
	"time"

	"github.com/rung/rung/guest/remote"
)

const (
	// fillRate is the bytes a second that a program can take with one CPU.
	fillRate = 2 << 30
	// overshoot is how far past its limit a program may be before the next look.
	overshoot = 32 << 20
	// agentBytes is allowed for the agent, which the guest counts among its programs.
	agentBytes = 16 << 20
	// The guest's own count lags, so it is asked for countLag after the host's has
	// moved by noticeable, and that often for as long as the host's is over the limit.
	noticeable = 4 << 20
	countLag   = 3 * time.Second
	// deathLag is how long a program that was killed may still be counted.
	deathLag = 10 * time.Second
)

// watchMemory has the agent kill a program that passes memory_mb, before the
// host's kernel would kill the whole sandbox. It looks more often as the limit
// nears, and troubles the guest only when the host's figure is over it.
func (b *box) watchMemory(ctx context.Context, client *remote.Client) {
	limits, group := b.spec.Limits, b.guest.plan.Cgroup
	judge := memoryJudge{limit: limits.MemoryMB<<20 + agentBytes}
	var seen, files int64
	var movedAt, askedAt time.Time
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-timer.C:
		case <-ctx.Done():
			return
		}
		held := group.Memory()
		if held > judge.limit {
			held = group.Unreclaimable()
		}
		if held > seen+noticeable || held < seen-noticeable {
			seen, movedAt = held, time.Now()
		}
		if held <= judge.limit {
			files, judge.killedAt = 0, time.Time{}
		} else if time.Since(movedAt) < countLag || held > judge.limit+files && time.Since(askedAt) > countLag {
			askedAt = time.Now()
			// A guest that doesn't answer, or lies, meets the cgroup's limit.
			if use, err := client.Memory(ctx); err == nil {
				all := int64(use.FilesKiB) << 10
				files = min(all, limits.WorkspaceMB<<20+b.layerBytes.Load())
				if judge.condemns(time.Now(), int64(use.ProgramsKiB)<<10, all-files) {
					// The end of ctx could take the connection with it.
					patient, cancel := context.WithTimeout(b.alive, b.engine.traits.Patience)
					_ = client.Relieve(patient)
					cancel()
				}
			}
		}
		room := max(0, judge.limit+files-held) + overshoot
		timer.Reset(time.Duration(float64(room) / fillRate / math.Ceil(limits.CPUs) * float64(time.Second)))
	}
}

// memoryJudge decides when a program is killed for memory.
type memoryJudge struct {
	limit int64
	// killedAt is the time of the last kill and killedFor the use then, until use is under the limit again.
	killedAt  time.Time
	killedFor int64
}

// condemns takes what programs hold, and the files for which the workspace's room is too small.
// A kill frees no files, so those condemn again only if use goes on growing.
func (j *memoryJudge) condemns(now time.Time, programs, excess int64) bool {
	use := programs + excess
	if use <= j.limit {
		j.killedAt = time.Time{}
		return false
	}
	grown, lasting := use > j.killedFor+2*overshoot, programs > j.limit && now.Sub(j.killedAt) > deathLag
	if !j.killedAt.IsZero() && !grown && !lasting {
		return false
	}
	j.killedAt, j.killedFor = now, use
	return true
}
