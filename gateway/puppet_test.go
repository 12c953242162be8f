package gateway

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/warmpool"
)

// puppet is a rung of two slots and a queue of one. It prints a program's
// code, after doing what the code says: "hold", "panic", "fault", "show" or "flood".
type puppet struct {
	queue *warmpool.Queue
	down  atomic.Bool
	// flooded counts the lines that floods have printed.
	flooded atomic.Int64
	// A run that holds announces itself on holding, and goes on at a word from resume.
	holding, resume, cancelled chan struct{}
}

func newPuppet() *puppet {
	return &puppet{
		queue:   warmpool.NewQueue(api.Wasm, 2, 1),
		holding: make(chan struct{}, 8), resume: make(chan struct{}, 8), cancelled: make(chan struct{}, 8),
	}
}

func (p *puppet) Name() api.Tier { return api.Wasm }
func (p *puppet) Close() error   { return nil }

func (p *puppet) Status() tiers.Status {
	busy, queued := p.queue.Load()
	return tiers.Status{TierStatus: api.TierStatus{Available: !p.down.Load(), Busy: busy, Queued: queued}}
}

func (p *puppet) Acquire(ctx context.Context, spec tiers.Spec) (tiers.Sandbox, error) {
	if err := p.queue.Enter(ctx, "", 60*spec.Limits.QueueTimeout()); err != nil {
		return nil, err
	}
	return p, nil
}

func (p *puppet) Info() tiers.Info { return tiers.Info{Runtime: "puppet"} }
func (p *puppet) Release()         { p.queue.Leave("") }

func (p *puppet) Exec(ctx context.Context, program *tiers.Program, sink tiers.Sink) (*tiers.Outcome, error) {
	outcome := &tiers.Outcome{Harvest: tiers.Harvest{Files: program.Files}}
	outcome.Exit(0)
	switch string(program.Code) {
	case "panic":
		panic("a private cause")
	case "fault":
		return nil, errors.New("a private cause")
	case "show":
		return outcome, errors.Join(sink.Stdout([]byte("a\n\nevent: done\r")), sink.Stderr([]byte("é")), sink.Result(api.Bundle{"text/plain": "42"}))
	case "flood":
		for ctx.Err() == nil && sink.Stdout([]byte("line\n")) == nil {
			p.flooded.Add(1)
		}
		outcome.Kill(api.StatusCancelled)
		p.cancelled <- struct{}{}
	case "hold":
		p.holding <- struct{}{}
		select {
		case <-p.resume:
		case <-ctx.Done():
			outcome.Kill(api.StatusCancelled)
			p.cancelled <- struct{}{}
		}
	}
	return outcome, sink.Stdout(program.Code)
}
