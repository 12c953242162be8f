package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/rung/rung/api"
)

// Errand is a call from one node's Host to another's. What it asks is their own affair.
type Errand struct {
	Ask []byte
	// Upload may be nil. It isn't read once the errand has ended. For the receiver, one that broke off ends in an error.
	Upload io.Reader
	// Note takes what the receiver has to tell before its result, and may block.
	// An error ends the errand. A sender needs one only if notes will come.
	Note func([]byte) error
	// Linger has a sender whose context ends wait a little for the result of the work that was stopped.
	Linger bool
}

// Result is what an Errand gives.
type Result struct {
	Value []byte
	// Download may be nil, and must otherwise be closed. It lasts only as long as the errand's context.
	Download io.ReadCloser
}

// SendHome sends an errand to the node that has a home, looking again in Redis
// before it gives up. Its errors are those of Send. A nil Cluster has no such node.
func (c *Cluster) SendHome(ctx context.Context, home string, e *Errand) (*Result, error) {
	var err error = api.Errorf(api.CodeSessionUnavailable,
		"the node that holds this session is gone: it has stopped or died, or lost its data folder. If it comes back, so does the session; else make another")
	var tried []*link
	for _, afresh := range []bool{false, true} {
		if afresh {
			c.Refresh(ctx)
		}
		// The record of a node that crashed outlasts its restart, so a home can have several.
		for _, p := range c.atHome(home) {
			if slices.Contains(tried, p.link) {
				continue
			}
			var t *trip
			if t, err = c.dial(ctx, p, e.Linger); err == nil {
				return t.do(e)
			}
			tried = append(tried, p.link)
		}
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return nil, err
}

// atHome gives the peers with that home, the one last heard of first.
func (c *Cluster) atHome(home string) []*Peer {
	found := slices.DeleteFunc(slices.Clone(c.Peers()), func(p *Peer) bool { return p.record.Home != home })
	slices.SortFunc(found, func(a, b *Peer) int { return b.until.Compare(a.until) })
	return found
}

// Send has a peer's Host do an errand. An error is the Host's refusal, ctx's, the
// Upload's or the Note's. A peer that is draining, can't be reached or is lost gives api.CodeSessionUnavailable.
func (c *Cluster) Send(ctx context.Context, p *Peer, e *Errand) (*Result, error) {
	t, err := c.dial(ctx, p, e.Linger)
	if err != nil {
		return nil, err
	}
	return t.do(e)
}

// trip is the sender's half of an errand, and then its download.
type trip struct {
	ctx     context.Context
	cluster *Cluster
	peer    *Peer
	request *io.PipeWriter
	answers io.ReadCloser
	file    fileReader
	// cut ends the call from any goroutine, and detach stops ctx from doing so.
	cut    func()
	detach func() bool
}

func (c *Cluster) dial(ctx context.Context, p *Peer, linger bool) (*trip, error) {
	call, abort := context.WithCancel(context.WithoutCancel(ctx))
	body, request := io.Pipe()
	t := &trip{ctx: ctx, cluster: c, peer: p, request: request, cut: func() {
		abort()
		_ = request.CloseWithError(context.Canceled)
	}}
	t.detach = context.AfterFunc(ctx, t.cut)
	var err error
	if t.answers, err = p.link.call(call, http.MethodPost, errandPath, body); err != nil {
		t.detach()
		t.cut()
		return nil, t.lost("can't be reached, so nothing was done; try again, or make another session", err)
	}
	if linger && t.detach() {
		t.detach = context.AfterFunc(ctx, func() {
			_ = request.Close()
			time.AfterFunc(c.silence, t.cut)
		})
	}
	return t, nil
}

func (t *trip) do(e *Errand) (result *Result, err error) {
	defer func() {
		if result == nil || result.Download == nil {
			_ = t.Close()
		}
	}()
	// A failure to write shows in the answer.
	if e.Upload == nil {
		_ = writeFrame(t.request, frameAsk, e.Ask)
	} else if writeFrame(t.request, frameAskWithUpload, e.Ask) == nil {
		if err := writeFile(t.request, e.Upload); err != nil {
			return nil, err
		}
	}
	for {
		kind, payload, err := readFrame(t.answers)
		switch {
		case err != nil && e.Linger && t.ctx.Err() != nil:
			// ctx's own error would say that nothing began, and invite a retry.
			return nil, sessionless(t.peer.Name(), "didn't say how this cancelled call ended, so it may have been carried out in whole or in part; send it again if that is safe")
		case err != nil:
			return nil, t.broken(err)
		case kind == frameValue:
			return &Result{Value: payload}, nil
		case kind == frameValueWithDownload:
			t.file.from = t.answers
			return &Result{Value: payload, Download: t}, nil
		case kind == frameFailure:
			return nil, t.broken(failureOf(payload))
		case kind != frameNote || e.Note == nil:
			return nil, t.broken(fmt.Errorf("it sent a frame of kind %d", kind))
		}
		if err := e.Note(payload); err != nil {
			return nil, err
		}
	}
}

func (t *trip) Read(p []byte) (int, error) {
	n, err := t.file.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = t.broken(err)
	}
	return n, err
}

func (t *trip) Close() error {
	t.detach()
	t.cut()
	_ = t.answers.Close()
	return nil
}

// broken explains why an errand that had begun gave no result.
func (t *trip) broken(cause error) error {
	if api.CodeOf(cause) != "" && t.ctx.Err() == nil {
		return cause
	}
	return t.lost("died or stopped answering during this call, which may have been carried out in whole or in part; send it again if that is safe", cause)
}

func (t *trip) lost(what string, cause error) error {
	if t.ctx.Err() != nil {
		return t.ctx.Err()
	}
	c, p := t.cluster, t.peer
	if !p.link.failedWithin(c.silence) {
		c.log.Warn("a peer can't be reached", "peer", p.Name(), "url", p.record.URL, "error", cause)
	}
	p.link.fail()
	return sessionless(p.Name(), what)
}

func sessionless(node, what string) *api.Error {
	return api.Errorf(api.CodeSessionUnavailable, "node %s, which holds the session, %s", node, what)
}
