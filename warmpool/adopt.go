package warmpool

import "context"

// Adopt starts a sandbox that is of no kind, and hands it out as Take would:
// the caller must Retire it, and Close ends both its start and its life.
func (p *Pool[K, S]) Adopt(ctx context.Context, start func(context.Context) (S, error)) (sandbox S, err error) {
	if err := ctx.Err(); err != nil {
		return sandbox, err
	}
	p.mu.Lock()
	if p.ctx.Err() != nil {
		p.mu.Unlock()
		return sandbox, ErrClosed
	}
	p.work.Add(1)
	p.mu.Unlock()
	defer p.work.Done()

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.ctx, cancel)()
	started, err := start(ctx)
	if err != nil {
		return sandbox, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.live[started] = true
	if p.ctx.Err() != nil {
		p.retireLocked(started)
		return sandbox, ErrClosed
	}
	return started, nil
}
