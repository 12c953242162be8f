package cluster

import (
	"context"
	"crypto/rand"
	_ "embed"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rung/rung/internal/cachedir"
)

const (
	// lockSilences is how many times Options.Silence a lock outlasts a node that died holding it.
	lockSilences = 6
	// lockTries is how many failures of Redis a node bears before it goes on without the lock.
	lockTries = 3
	// The pauses between looks at a lock that is held grow from the first to the last.
	firstLook, lastLook = 10 * time.Millisecond, 250 * time.Millisecond
)

var (
	//go:embed lock.lua
	lockSource string
	lockScript = redis.NewScript(lockSource)
)

// Lock waits until no one else in the cluster holds the name, and holds it until
// unlock is called. While Redis is away it lets everyone through, so it can save
// work from being done twice, but must guard nothing that safety rests on.
// A nil Cluster has no one to wait for. The only error is that of ctx.
func (c *Cluster) Lock(ctx context.Context, name string) (unlock func(), err error) {
	if c == nil {
		return func() {}, nil
	}
	l := &lock{c, "rung:locks:" + cachedir.Key(name), rand.Text()}
	for pause, failures := firstLook, 0; failures < lockTries && !c.cutOff.Load(); pause = min(2*pause, lastLook) {
		// Were ctx to cut the call short, the lock might be held with no one to give it up.
		if held, err := l.hold(lockSilences * c.silence); held {
			return l.keep(), nil
		} else if err != nil {
			failures++
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return func() {}, nil
}

type lock struct {
	*Cluster
	key, holder string
}

// hold makes the lock this holder's for that long, unless it is another's. Zero gives it up.
func (l *lock) hold(length time.Duration) (bool, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(l.ctx), l.silence/2)
	defer cancel()
	return lockScript.Run(ctx, l.redis, []string{l.key}, l.holder, length.Milliseconds()).Bool()
}

// keep renews the lock until unlock is called. If Redis fails meanwhile, it expires.
func (l *lock) keep() (unlock func()) {
	done := make(chan struct{})
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for {
			select {
			case <-time.After(l.silence):
				_, _ = l.hold(lockSilences * l.silence)
			case <-done:
				return
			}
		}
	})
	return func() {
		close(done)
		renewing.Wait()
		_, _ = l.hold(0)
	}
}
