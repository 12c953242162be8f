package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"
	"unsafe"

	"github.com/gofiber/fiber/v2"

	"github.com/rung/rung/api"
	"github.com/rung/rung/dispatch"
	"github.com/rung/rung/gateway/internal/jsonlines"
	"github.com/rung/rung/gateway/internal/strictjson"
)

const (
	jsonLines = "application/x-ndjson"
	// maxBatchValues leaves each of the most runs ten.
	maxBatchValues = 10 * api.MaxBatchRuns
	// batchPatience is how long a batch's reader may pause, as one that works on each result does.
	batchPatience = 10 * time.Minute
	// lastCall is how long into a shutdown a batch still begins runs. A short batch
	// so ends whole, and a long one's last runs have the rest of the drain to end in.
	lastCall = 5 * time.Second
)

var errUnbegun = api.Errorf(api.CodeOverloaded, "the server is shutting down, and this run didn't begin; send it again")

func (s *Server) runBatch(ctx *fiber.Ctx) error {
	body, err := s.batchBody(ctx)
	if err != nil {
		return err
	}
	c := connOf(ctx.Context())
	batch, err := s.dispatcher.NewBatch(c.ctx, dispatch.BatchRequest{ID: c.id, Caller: c.caller, Pin: pinOf(ctx), Body: body})
	if err != nil {
		return err
	}
	tenant := c.tenant()
	if err := s.batches.enter(tenant); err != nil {
		return err
	}
	markStream(ctx, jsonLines)
	ctx.Response().ImmediateHeaderFlush = true
	c.startWatch()
	s.sendLater(ctx, chunked, func(w io.Writer) error { return s.writeBatch(c, batch, w) }, func() error {
		s.batches.leave(tenant)
		return nil
	})
	return nil
}

func (s *Server) batchBody(ctx *fiber.Ctx) (*api.BatchRequest, error) {
	body := new(api.BatchRequest)
	err := s.decodeCall(ctx, strictjson.Large{Into: body, MaxValues: maxBatchValues})
	if err != nil {
		return nil, err
	}
	// A run takes three bytes to send, and hundreds to hold.
	if err := s.bodies.take(&connOf(ctx.Context()).exchange, int64(cap(body.Runs))*int64(unsafe.Sizeof(api.BatchRun{}))); err != nil {
		return nil, err
	}
	if body.Base.User, err = userOf(ctx, body.Base.User); err != nil {
		return nil, within("base", err)
	}
	if named, _ := userOf(ctx, ""); named != "" {
		for i := range body.Runs {
			if _, err := sameUser(body.Runs[i].User, named); err != nil {
				return nil, within(fmt.Sprintf("runs[%d]", i), err)
			}
		}
	}
	return body, nil
}

// within names the object whose field a refusal starts with.
func within(object string, err error) error {
	if refusal, ok := errors.AsType[*api.Error](err); ok {
		return api.Errorf(refusal.Code, "%s.%s", object, refusal.Message)
	}
	return err
}

// writeBatch gives each run its line. An error cuts the connection, so that no reply passes for whole that isn't.
func (s *Server) writeBatch(c *conn, batch *dispatch.Batch, w io.Writer) error {
	c.paced.patience = batchPatience
	defer func() { c.paced.patience = 0 }()
	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	lines := jsonlines.NewWriter(w, replyFormat, s.silence, cancel)
	cancelled := sync.OnceValue(func() *api.Error {
		c.cancel() // It may have been the write that failed.
		refusal, _ := s.judge(c, context.Canceled)
		return refusal
	})
	batch.Run(ctx, s.beginning, func(index int, reply *api.RunReply, err error) {
		line := api.BatchLine{Index: index, RunReply: reply}
		// The audit has each refusal, so the log gets only the faults.
		switch refusal, _ := errors.AsType[*api.Error](err); {
		case err == nil:
		case refusal != nil && statuses[refusal.Code] != 0:
			line.Error = refusal
		case errors.Is(err, context.Canceled) && ctx.Err() != nil:
			line.Error = cancelled()
		default:
			line.Error, _ = s.judge(c, fmt.Errorf("runs[%d]: %w", index, err))
		}
		lines.Add(&line)
	})
	return lines.Close()
}
