package metrics

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	shareEvery    = time.Second
	redisPatience = 3 * time.Second
	// markLife is how long Redis keeps the mark that it has had a process's counts.
	markLife = time.Minute
)

// Each step is a hash with one field for each process. A process writes its
// whole count, never an increment, so a write is safe to repeat.
func stepKey(ring *ring, start int64) string {
	return fmt.Sprintf("rung:stats:v1:%s:%d", ring.window, start)
}

// share keeps Redis supplied until ctx ends.
func (r *Recorder) share(ctx context.Context) {
	tick := time.NewTicker(shareEvery)
	defer tick.Stop()
	for {
		select {
		case <-tick.C:
		case <-ctx.Done():
		}
		last := ctx.Err() != nil
		if last && r.cutOff.Load() {
			return
		}
		err := r.publish(context.WithoutCancel(ctx))
		if was := r.cutOff.Swap(err != nil); err != nil && !was {
			r.log.Warn("the charts show only this node until Redis answers", "error", err)
		}
		if last {
			return
		}
	}
}

// publish sends the steps that changed, or all of them if Redis may have lost some.
func (r *Recorder) publish(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, redisPatience)
	defer cancel()
	fresh, err := r.redis.SetArgs(ctx, "rung:stats:v1:mark:"+r.instance, "1", redis.SetArgs{Get: true, TTL: markLife}).Result()
	if err != nil && !errors.Is(err, redis.Nil) {
		return err
	}
	all, now := fresh == "" || r.cutOff.Load(), r.now().Unix()
	pipe := r.redis.Pipeline()
	for _, ring := range r.rings {
		for i := range ring.tallies {
			t := r.takeUnsent(ring, i, all)
			if life := t.start + ring.step*int64(len(ring.tallies)+1) - now; life > 0 {
				data, _ := json.Marshal(t) // It holds only numbers.
				pipe.HSet(ctx, stepKey(ring, t.start), r.instance, data)
				pipe.Expire(ctx, stepKey(ring, t.start), time.Duration(life)*time.Second)
			}
		}
	}
	_, err = pipe.Exec(ctx)
	return err
}

// takeUnsent copies a step that Redis needs. For any other it returns the zero tally.
func (r *Recorder) takeUnsent(ring *ring, i int, all bool) (copied tally) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if t := &ring.tallies[i]; t.unsent || all {
		t.unsent, copied.start = false, t.start
		copied.merge(t)
	}
	return copied
}

// addPeers adds the other processes' counts to sums. If it fails, it adds nothing.
func (r *Recorder) addPeers(ctx context.Context, ring *ring, sums []tally) error {
	ctx, cancel := context.WithTimeout(ctx, redisPatience)
	defer cancel()
	pipe, steps := r.redis.Pipeline(), make([]*redis.MapStringStringCmd, len(sums))
	for i := range sums {
		steps[i] = pipe.HGetAll(ctx, stepKey(ring, sums[i].start))
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return err
	}
	for i, step := range steps {
		for instance, data := range step.Val() {
			var theirs tally
			if instance != r.instance && json.Unmarshal([]byte(data), &theirs) == nil {
				sums[i].merge(&theirs)
			}
		}
	}
	return nil
}
