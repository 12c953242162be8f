package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

// wrapUp is how many times the allowed silence a peer that still answers pings
// may take beyond a run's timeout. A rung has graces of its own, and files to collect.
const wrapUp = 12

// remoteSeat is the sender's half of a hand-off.
type remoteSeat struct {
	cluster *Cluster
	peer    *Peer
	id      string
	timeout time.Duration

	abort   context.CancelFunc
	request *io.PipeWriter
	answers io.ReadCloser
	in      *json.Decoder
}

// Hand takes a sandbox on a peer, for a program that may run for timeout. After
// an error the program hasn't begun there, and never will. A peer that can't be
// reached gives api.CodeTierUnavailable.
func (c *Cluster) Hand(ctx context.Context, p *Peer, h *Handoff, timeout time.Duration) (Seat, error) {
	// The call outlives ctx, so that a cancelled program's output and usage still come back.
	call, abort := context.WithCancel(context.WithoutCancel(ctx))
	body, request := io.Pipe()
	s := &remoteSeat{cluster: c, peer: p, id: h.ID, timeout: timeout, abort: abort, request: request}
	p.link.runs.Add(1)
	limit := time.AfterFunc(h.Patience+h.Preparing+2*c.silence, s.cut)
	detach := context.AfterFunc(ctx, s.cut)

	written := make(chan struct{})
	go func() {
		defer close(written)
		out := json.NewEncoder(request)
		out.SetEscapeHTML(false)
		_ = out.Encode(h) // A failure shows in the answer.
	}()
	var seated answer
	var err error
	if s.answers, err = p.link.call(call, http.MethodPost, runPath, body); err == nil {
		s.in = json.NewDecoder(s.answers)
		err = s.in.Decode(&seated)
	}
	if limit.Stop(); detach() && call.Err() == nil && err == nil && seated.err() == nil {
		<-written
		return s, nil
	}
	s.Release()
	<-written
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case seated.err() != nil:
		return nil, seated.err()
	}
	if !p.link.failedWithin(c.silence) {
		c.log.Warn("a peer can't be reached", "peer", p.Name(), "url", p.record.URL, "error", err)
	}
	p.link.fail()
	return nil, api.Errorf(api.CodeTierUnavailable, "node %s, which has the %s rung, can't be reached; the program didn't run, so try again", p.Name(), h.Tier)
}

func (s *remoteSeat) Release() {
	s.abort()
	_ = s.request.Close()
	if s.answers != nil {
		_ = s.answers.Close()
	}
	s.peer.link.runs.Add(-1)
}

func (s *remoteSeat) Run(ctx context.Context, emit func(api.Event)) (*api.RunReply, error) {
	defer s.Release()
	if ctx.Err() != nil {
		return s.cancelled(), nil
	}
	silence := s.cluster.silence
	limit := time.AfterFunc(s.timeout+wrapUp*silence, s.cut)
	defer limit.Stop()
	// A cut that comes after the call has ended does no harm.
	defer context.AfterFunc(ctx, func() {
		_ = s.request.Close()
		time.AfterFunc(silence, s.cut)
	})()
	_, _ = io.WriteString(s.request, "true\n") // A failure shows in the answer.

	var a answer
	err := s.in.Decode(&a)
	for ; err == nil && a.Event != nil && emit != nil; err = s.in.Decode(&a) {
		limit.Stop() // A slow reader is no fault of the peer's.
		emit(*a.Event)
		limit.Reset(s.timeout + wrapUp*silence)
		a = answer{}
	}
	switch {
	case err == nil && a.Reply != nil:
		return a.Reply, nil
	case ctx.Err() != nil:
		return s.cancelled(), nil
	case err == nil && a.err() != nil:
		return nil, a.err()
	case err == nil:
		err = errors.New("its answer was empty")
	}
	s.peer.link.fail()
	s.cluster.log.Error("a peer was lost during a run", "id", s.id, "peer", s.peer.Name(), "error", err)
	return nil, api.Errorf(api.CodeInternal,
		"node %s died or stopped answering while it had this run. The program may have run, in whole or in part, so it wasn't started again; send it again if that is safe", s.peer.Name())
}

// cut ends the call from another goroutine. While the request's body is open, its context alone wouldn't.
func (s *remoteSeat) cut() {
	s.abort()
	_ = s.request.CloseWithError(context.Canceled)
}

// cancelled stands for the reply that a cancelled run's peer didn't give.
func (s *remoteSeat) cancelled() *api.RunReply {
	return tiers.NewCollector(0).Reply(tiers.Killed(api.StatusCancelled))
}
