package dispatch

import (
	"context"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/egress"
	"github.com/rung/rung/image/layers"
	"github.com/rung/rung/tiers"
)

// localSeat is a sandbox of this node.
type localSeat struct {
	sandbox     tiers.Sandbox
	program     *tiers.Program
	outputBytes int64
	// gate is nil unless the run has the network or secrets.
	gate *egress.Gate
	// reason says where its packages came from, if it has any.
	reason string
}

// supply outfits a run's sandbox. layer may be nil.
func (r *run) supply(ctx context.Context, s *localSeat, layer *layers.Layer) (err error) {
	sandbox, ok := s.sandbox.(tiers.Outfitter)
	if !ok {
		return api.Errorf(api.CodeTierUnsuitable, "the program needs %s, which this rung's sandboxes can't be given; do without it", r.need)
	}
	if layer != nil {
		if err := layer.MountOn(ctx, sandbox); err != nil {
			return err
		}
	}
	keyID := r.handoff.KeyID
	h := holder{id: r.handoff.ID, tenant: r.tenant, reach: r.route.Reach, keyID: func() string { return keyID }}
	s.gate, err = r.outfit(ctx, sandbox, h, r.supplies)
	r.gate = s.gate
	return err
}

func (s *localSeat) Release() {
	if s.gate != nil {
		s.gate.Close()
	}
	s.sandbox.Release()
}

// Run runs the program from its start, with its whole timeout and no output yet.
func (s *localSeat) Run(ctx context.Context, emit func(api.Event)) (*api.RunReply, error) {
	defer s.Release()
	collector := tiers.NewCollector(s.outputBytes)
	var outcome *tiers.Outcome
	var took time.Duration
	err := collect(collector, emit, func(sink tiers.Sink) (err error) {
		began := time.Now()
		outcome, err = s.sandbox.Exec(ctx, s.program, sink)
		took = time.Since(began)
		return err
	})
	if err != nil {
		return nil, err
	}
	reply, info := collector.Reply(outcome), s.sandbox.Info()
	reply.Route.Warm, reply.Route.Runtime, reply.Usage.RunMS = info.Warm, info.Runtime, milliseconds(took)
	if s.gate != nil {
		reply.Denied = s.gate.Denials()
	}
	if s.reason != "" {
		reply.Route.Reasons = []string{s.reason}
	}
	return reply, nil
}
