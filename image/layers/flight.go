package layers

import (
	"context"
	"errors"
	"syscall"
)

// flight is one install, which its callers share. It is stopped when the last has left.
type flight struct {
	cancel context.CancelFunc
	// callers is guarded by the Cache's mu.
	callers int
	// layer and err are set before done is closed.
	done  chan struct{}
	layer *Layer
	err   error
}

// Get returns a layer, which the caller closes. If none is cached, one caller's build makes it for all who ask meanwhile.
func (c *Cache) Get(ctx context.Context, key Key, build Build) (*Layer, error) {
	path := c.path(key)
	if l := c.fresh(path); l != nil {
		return l, nil
	}
	f := c.join(ctx, path, build)
	defer c.leave(path, f)
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-f.done:
	}
	if f.err != nil {
		return nil, f.err
	}
	return f.layer.share(), nil
}

func (c *Cache) join(ctx context.Context, path string, build Build) *flight {
	c.mu.Lock()
	defer c.mu.Unlock()
	f := c.flights[path]
	if f == nil {
		f = &flight{done: make(chan struct{})}
		c.flights[path] = f
		ctx, f.cancel = context.WithTimeout(context.WithoutCancel(ctx), c.o.Timeout)
		go func() {
			f.layer, f.err = c.make(ctx, path, build)
			f.err = c.explain(ctx, f.err)
			c.mu.Lock()
			defer c.mu.Unlock()
			close(f.done)
			c.endLocked(path, f)
		}()
	}
	f.callers++
	return f
}

func (c *Cache) leave(path string, f *flight) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if f.callers--; f.callers == 0 {
		c.endLocked(path, f)
	}
}

// endLocked is called when a flight lands, and when its last caller leaves. The later of those closes its layer.
func (c *Cache) endLocked(path string, f *flight) {
	f.cancel()
	if c.flights[path] == f {
		delete(c.flights, path)
	}
	select {
	case <-f.done:
		if f.callers == 0 && f.layer != nil {
			f.layer.Close()
		}
	default:
	}
}

func (c *Cache) explain(ctx context.Context, err error) error {
	switch {
	case err == nil:
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return failed("the install took more than %s, with its waiting; ask for fewer, or have the operator raise RUNG_PACKAGES_TIMEOUT", c.o.Timeout)
	case errors.Is(err, syscall.ENOSPC):
		return failed("the server's disk is full; have the operator free some, or lower RUNG_PACKAGES_CACHE_MB")
	}
	return err
}
