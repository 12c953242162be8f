package cluster

import (
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/rung/rung/api"
)

// serveErrand is the receiver's half of an errand. A frame that can't be written has no one left to read it.
func (c *Cluster) serveErrand(w http.ResponseWriter, r *http.Request) {
	out := flusher{w}
	_, _ = out.Write(nil)
	kind, ask, err := readFrame(r.Body)
	if err != nil {
		return
	}
	if !c.admit() {
		_ = writeFailure(out, sessionless(c.self.Node, "is draining; its sessions are paused, and can be used again when it is back"))
		return
	}
	defer c.guests.Done()

	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(c.ctx, cancel)()
	e := &Errand{Ask: ask, Note: func(note []byte) error { return writeFrame(out, frameNote, note) }}
	if kind == frameAskWithUpload {
		e.Upload = &fileReader{from: r.Body}
	} else {
		go func() {
			defer cancel()
			_, _ = io.Copy(io.Discard, r.Body) // Nothing more comes, but the end.
		}()
	}

	result, err := c.host.Do(ctx, e)
	switch {
	case err != nil:
	case result.Download == nil:
		err = writeFrame(out, frameValue, result.Value)
	default:
		defer func() { _ = result.Download.Close() }()
		if err = writeFrame(out, frameValueWithDownload, result.Value); err == nil {
			err = writeFile(out, result.Download)
		}
	}
	if err != nil {
		_ = writeFailure(out, c.refusalOf(ctx, err))
	}
}

// refusalOf keeps the cause of a fault on this node, in its log.
func (c *Cluster) refusalOf(ctx context.Context, err error) *api.Error {
	if refusal, ok := errors.AsType[*api.Error](err); ok {
		return refusal
	}
	if ctx.Err() != nil {
		return sessionless(c.self.Node, "shut down during this call; its sessions can be used again when it is back")
	}
	c.log.Error("a peer's call failed", "error", err)
	return api.Errorf(api.CodeInternal, "the call failed on node %s; its log has the cause", c.self.Node)
}

// flusher sends each write at once.
type flusher struct{ w http.ResponseWriter }

func (f flusher) Write(p []byte) (int, error) {
	n, err := f.w.Write(p)
	if err != nil {
		return n, err
	}
	return n, http.NewResponseController(f.w).Flush()
}
