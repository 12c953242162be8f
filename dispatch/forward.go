package dispatch

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/rung/rung/api"
	"github.com/rung/rung/cluster"
	"github.com/rung/rung/tenants"
)

// sender carries an errand to one peer.
type sender func(context.Context, *cluster.Errand) (*cluster.Result, error)

func (d *Dispatcher) toHome(home string) sender {
	return func(ctx context.Context, e *cluster.Errand) (*cluster.Result, error) {
		return d.ladder.cluster.SendHome(ctx, home, e)
	}
}

func (d *Dispatcher) toPeer(p *cluster.Peer) sender {
	return func(ctx context.Context, e *cluster.Errand) (*cluster.Result, error) {
		return d.ladder.cluster.Send(ctx, p, e)
	}
}

// forward has a peer do an errand.
func (d *Dispatcher) forward(ctx context.Context, e *errand, send sender) (got result, _ error) {
	ask, err := encode(envelope{e, d.node})
	if err != nil {
		return got, err
	}
	// A cell that is stopped still has its output and its usage to report.
	sent := &cluster.Errand{Ask: ask, Upload: e.upload, Linger: e.Op == opRun}
	if e.note != nil {
		sent.Note = func(data []byte) error {
			var n note
			if err := json.Unmarshal(data, &n); err != nil {
				return err
			}
			return e.note(n)
		}
	}
	answer, err := send(ctx, sent)
	if err != nil {
		return got, err
	}
	got.download = answer.Download
	if err = json.Unmarshal(answer.Value, &got); err != nil {
		return result{}, got.discard(err)
	}
	return got, nil
}

// envelope is an errand on its way to a peer, with the node that took the request.
type envelope struct {
	Errand *errand `json:"errand"`
	From   string  `json:"from"`
}

// Do is the other end of forward. The node that took the request counts and records it.
func (h host) Do(ctx context.Context, sent *cluster.Errand) (*cluster.Result, error) {
	e := &errand{upload: sent.Upload, note: func(n note) error {
		data, err := encode(n)
		if err != nil {
			return err
		}
		return sent.Note(data)
	}}
	came, in := envelope{Errand: e}, json.NewDecoder(bytes.NewReader(sent.Ask))
	// A field that this version would ignore could be one that tightens policy.
	in.DisallowUnknownFields()
	if in.Decode(&came) != nil {
		return nil, h.puzzled()
	}
	got, err := h.do(ctx, e, came.From)
	if err != nil {
		return nil, fmt.Errorf("request %s: %w", e.ID, err)
	}
	value, err := encode(got)
	if err != nil {
		return nil, got.discard(err)
	}
	return &cluster.Result{Value: value, Download: got.download}, nil
}

func (h host) do(ctx context.Context, e *errand, from string) (result, error) {
	if err := e.cleanPaths(); err != nil {
		return result{}, err
	}
	switch e.Op {
	case opListAll:
		return result{List: h.list(nil, "")}, nil
	case opEndAny:
		return h.perform(ctx, nil, e)
	}
	caller, err := h.callers(e.KeyID)
	if err != nil {
		return result{}, err
	}
	return bound(ctx, caller, e, func(ctx context.Context) (result, error) {
		if e.Kept != nil {
			return h.performFile(caller, e)
		}
		switch e.Op {
		case opCreate:
			return h.createFor(ctx, caller, e, from)
		case opList:
			return result{List: h.list(caller, e.User)}, nil
		}
		got, err := h.perform(ctx, caller, e)
		if got.Reply != nil {
			h.noteRevocation(ctx, got.Reply)
		}
		return got, err
	}, func(ending) {})
}

// noteRevocation says why a peer's run was cancelled, since the peer may not know yet.
func (d *Dispatcher) noteRevocation(ctx context.Context, reply *api.RunReply) {
	if reply.Status == api.StatusCancelled && errors.Is(context.Cause(ctx), tenants.ErrRevoked) {
		reply.Route.Reasons = append(reply.Route.Reasons, "cancelled: node "+d.node+" learnt that the key was revoked")
	}
}

func (d *Dispatcher) puzzled() error {
	return api.Errorf(api.CodeSessionUnavailable, "node %s can't read the call, and may be of an older version; run the same version on every node", d.node)
}

// discard gives a result up for an error, which it returns.
func (r result) discard(err error) error {
	if r.download != nil {
		_ = r.download.Close()
	}
	return err
}

func encode(value any) ([]byte, error) {
	var buffer bytes.Buffer
	out := json.NewEncoder(&buffer)
	out.SetEscapeHTML(false)
	err := out.Encode(value)
	return buffer.Bytes(), err
}
