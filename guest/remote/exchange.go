package remote

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/rung/rung/guest/protocol"
)

const (
	// patience is the longest that an agent may keep an exchange waiting. It earns
	// time back with each byte, so it must keep up about 64 KiB a second.
	patience    = 2 * time.Minute
	timePerByte = 16 * time.Microsecond
)

// exchange is one request for files or processes, and its answer.
type exchange struct {
	*protocol.Parcels
	client *Client
	ctx    context.Context
	conn   *paced
	untie  func() bool
}

// exchange queues a request. The end of ctx breaks its stream off.
func (c *Client) exchange(ctx context.Context, service protocol.Service, request any) (*exchange, error) {
	stream, err := c.stream(ctx, service)
	if err != nil {
		return nil, err
	}
	conn := &paced{stream: stream, left: patience}
	x := &exchange{Parcels: protocol.NewParcels(conn), client: c, ctx: ctx, conn: conn, untie: context.AfterFunc(ctx, stream.Abort)}
	x.SendJSON(protocol.ParcelJSON, request)
	return x, nil
}

func (x *exchange) close() {
	x.untie()
	x.conn.stream.Abort()
}

// next sends what is queued, and waits for a parcel that isn't a failure.
func (x *exchange) next() (protocol.Parcel, []byte, error) {
	// An agent that stopped reading has said why.
	if err := x.Flush(); err != nil && !errors.Is(err, protocol.ErrUnread) {
		return 0, nil, x.explain(err)
	}
	kind, payload, err := x.Next()
	if err == nil && kind == protocol.ParcelFailed {
		return 0, nil, failure(payload)
	}
	return kind, payload, x.explain(err)
}

// expect waits for a parcel of one kind.
func (x *exchange) expect(want protocol.Parcel) ([]byte, error) {
	kind, payload, err := x.next()
	if err == nil && kind != want {
		return nil, x.explain(protocol.ErrMalformed)
	}
	return payload, err
}

// gather hands over at most limit parcels of one kind, and returns what the ParcelEnd
// after them carries. An error from each means that the agent broke the protocol.
func (x *exchange) gather(want protocol.Parcel, limit int, each func([]byte) error) ([]byte, error) {
	for count, size := 0, 0; ; count++ {
		kind, payload, err := x.next()
		if err != nil || kind == protocol.ParcelEnd {
			return payload, err
		}
		if size += len(payload); kind != want || count == limit || size > protocol.MaxListingBytes || each(payload) != nil {
			return nil, x.explain(protocol.ErrMalformed)
		}
	}
}

// explain turns an error on the stream into the caller's. An agent that is to blame loses its sandbox.
func (x *exchange) explain(err error) error {
	switch {
	case errors.Is(err, protocol.ErrMalformed):
		return x.client.lose(fmt.Errorf("its agent broke the protocol: %w", err))
	case errors.Is(err, os.ErrDeadlineExceeded):
		return x.client.lose(errors.New("its agent didn't answer"))
	case err != nil && x.ctx.Err() != nil:
		return x.ctx.Err()
	}
	return err
}

// paced charges the agent for the time spent waiting on it, and for none that the caller takes.
type paced struct {
	stream *Stream
	left   time.Duration
	// unhurried is for an answer that waits on a program.
	unhurried bool
}

func (c *paced) Read(p []byte) (int, error) {
	if c.unhurried {
		return c.stream.Read(p)
	}
	return c.timed(c.stream.SetReadDeadline, c.stream.Read, p)
}

func (c *paced) Write(p []byte) (int, error) {
	return c.timed(c.stream.SetWriteDeadline, c.stream.Write, p)
}

func (c *paced) timed(setDeadline func(time.Time) error, move func([]byte) (int, error), p []byte) (int, error) {
	deadline := time.Now().Add(c.left)
	_ = setDeadline(deadline) // move fails on a closed stream too.
	n, err := move(p)
	c.left = min(time.Until(deadline)+time.Duration(n)*timePerByte, patience)
	return n, err
}
