package dispatch

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tenants"
)

// ending is how an errand ended, its transfer included.
type ending struct {
	result
	err error
	// bytes were transferred.
	bytes int64
}

// bound does an errand only for as long as the caller's key lives. ended is
// called once: before bound returns, or for a download when that is closed.
func bound(ctx context.Context, caller *tenants.Caller, e *errand, do func(context.Context) (result, error), ended func(ending)) (result, error) {
	ctx, release := caller.Bind(ctx)
	file := &transfer{ctx: ctx, from: e.upload}
	if e.upload != nil {
		e.upload = file
	}
	got, err := do(ctx)
	if err != nil {
		got, err = result{}, blameRevocation(ctx, err)
	}
	if got.download == nil {
		release()
		ended(ending{got, err, file.bytes.Load()})
		return got, err
	}
	content := got.download
	file.from = content
	file.close = sync.OnceValue(func() error {
		end := ending{result: got, bytes: file.bytes.Load()}
		if end.bytes < got.Info.Size {
			end.err = blameRevocation(ctx, context.Canceled)
		}
		defer ended(end)
		defer release()
		return content.Close()
	})
	got.download = file
	return got, nil
}

// blameRevocation names the cause of an error that came of the key's end.
func blameRevocation(ctx context.Context, err error) error {
	if errors.Is(context.Cause(ctx), tenants.ErrRevoked) {
		return api.Errorf(api.CodeUnauthorized, "the API key was revoked before the call could end; use another key")
	}
	return err
}

// transfer counts a file's bytes, and stops when its context does.
type transfer struct {
	ctx   context.Context
	from  io.Reader
	bytes atomic.Int64
	close func() error
}

func (t *transfer) Read(p []byte) (int, error) {
	if err := t.ctx.Err(); err != nil {
		return 0, blameRevocation(t.ctx, err)
	}
	n, err := t.from.Read(p)
	t.bytes.Add(int64(n))
	if stopped := t.ctx.Err(); stopped != nil {
		err = blameRevocation(t.ctx, stopped)
	}
	return n, err
}

func (t *transfer) Close() error { return t.close() }
