package gateway

import (
	"bytes"
	"context"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/gofiber/fiber/v2"

	"github.com/rung/rung/api"
	"github.com/rung/rung/dispatch"
	"github.com/rung/rung/gateway/internal/relay"
)

const eventStream = "text/event-stream"

var heartbeat = []byte(": heartbeat\n\n")

// wantsEvents says whether the client prefers events to JSON. Of two that it likes equally, the first counts.
func wantsEvents(ctx *fiber.Ctx) bool {
	return strings.Contains(strings.ToLower(ctx.Get(fiber.HeaderAccept)), eventStream) &&
		ctx.Accepts(fiber.MIMEApplicationJSON, eventStream) != fiber.MIMEApplicationJSON
}

// runEvents is a run as server-sent events.
func (s *Server) runEvents(request dispatch.Request) relay.Stream {
	return relay.Stream{
		ContentType: eventStream + "; charset=utf-8",
		Heartbeat:   heartbeat,
		Failure: func(refusal *api.Error) []byte {
			piece, _ := encodeEvent(api.Event{Kind: api.EventError, Error: refusal}) // Two strings always encode.
			return piece
		},
		Produce: func(ctx context.Context, out *relay.Out) error {
			request.Emit = func(event api.Event) error {
				if event.Kind == api.EventRoute {
					showRateLimit(out.Header, *request.RateLimit)
					showRoute(out.Header, event.Route.Tier, event.Route.Route.Score)
				}
				piece, err := encodeEvent(event)
				if err != nil {
					return err
				}
				return out.Send(piece)
			}
			reply, err := s.dispatcher.Run(ctx, request)
			showRateLimit(out.Header, *request.RateLimit)
			if err != nil {
				return err
			}
			return request.Emit(api.Event{Kind: api.EventDone, Reply: reply})
		},
	}
}

// encodeEvent needs only one data line, since JSON escapes the line breaks in a program's text.
func encodeEvent(event api.Event) ([]byte, error) {
	var data any
	switch event.Kind {
	case api.EventRoute:
		data = event.Route
	case api.EventStdout, api.EventStderr:
		data = struct {
			Text string `json:"text"`
		}{event.Text}
	case api.EventResult:
		data = event.Result
	case api.EventDone:
		data = event.Reply
	case api.EventError:
		data = api.ErrorReply{Error: event.Error}
	}
	piece := bytes.NewBufferString("event: " + string(event.Kind) + "\ndata: ")
	err := json.MarshalWrite(piece, data, replyFormat)
	piece.WriteString("\n\n")
	return piece.Bytes(), err
}
