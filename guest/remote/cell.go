package remote

import (
	"context"
	"errors"
	"fmt"
	"path"

	"github.com/rung/rung/api"
	"github.com/rung/rung/guest/javascript"
	"github.com/rung/rung/guest/protocol"
	"github.com/rung/rung/tiers"
)

// Keep makes the sandbox a session's, under these limits. From then on nothing
// is killed when a program ends or the channel is cut, and Exec is refused.
func (c *Client) Keep(ctx context.Context, limits api.Limits) error {
	c.SetLimits(limits)
	return c.order(ctx, protocol.Cell{Op: protocol.OpKeep, Exec: protocol.Exec{Limits: c.limits}})
}

// Drop ends an interpreter and the processes that it started. A cell that it is running ends as cancelled.
func (c *Client) Drop(ctx context.Context, interpreter string) error {
	return c.order(ctx, protocol.Cell{Op: protocol.OpDrop, Interpreter: interpreter})
}

// Relieve kills the process that holds most memory, and returns once that has died.
func (c *Client) Relieve(ctx context.Context) error {
	return c.order(ctx, protocol.Cell{Op: protocol.OpRelieve})
}

// order makes a request that is answered by one frame.
func (c *Client) order(ctx context.Context, request protocol.Cell) error {
	s, err := c.stream(ctx, protocol.ServiceCell)
	if err != nil {
		return err
	}
	defer s.Close()
	defer context.AfterFunc(ctx, s.Abort)()
	out := protocol.NewWriter(s)
	out.JSON(0, protocol.KindExec, request)
	_ = out.Flush() // The read notices a broken stream.
	switch frame, err := protocol.NewReader(s).Next(); {
	case err != nil && ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		return c.lose(err)
	case frame.Kind == protocol.KindDone:
		return nil
	case frame.Kind == protocol.KindFailed:
		return failure(frame.Payload)
	}
	return c.lose(errors.New("its agent answered out of turn"))
}

// Cell runs a program in a kept sandbox, as tiers.Box's Cell does. Its errors are those of Exec.
func (c *Client) Cell(ctx context.Context, cell tiers.Cell, sink tiers.Sink) (*tiers.Outcome, error) {
	exec, code, err := c.describe(ctx, &cell.Program, javascript.PrepareCell)
	var s *Stream
	if err == nil {
		s, err = c.stream(ctx, protocol.ServiceCell)
	}
	if s != nil {
		defer s.Close()
	}
	if ctx.Err() != nil {
		return tiers.Killed(api.StatusCancelled), nil
	} else if err != nil {
		return nil, err
	}
	exec.Limits = cell.Limits.Or(c.limits)
	request := protocol.Cell{Op: protocol.OpRun, Exec: exec, Interpreter: cell.Interpreter, Dir: cell.Dir}
	if !path.IsAbs(cell.Dir) {
		request.Dir = path.Join(tiers.Workspace, cell.Dir)
	}
	in, release := protocol.BorrowReader(s)
	defer release()
	l := line{client: c, out: protocol.NewWriter(s), grace: cellGrace, next: func() (protocol.Frame, error) {
		frame, err := in.Next()
		if err != nil {
			return frame, c.lose(fmt.Errorf("a cell was cut short: %w", err))
		}
		return frame, nil
	}}
	return l.execute(ctx, &request, &request.Exec, code, &cell.Program, sink)
}
