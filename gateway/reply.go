package gateway

import (
	"github.com/go-json-experiment/json"
	"github.com/gofiber/fiber/v2"
	"github.com/valyala/fasthttp"

	"github.com/rung/rung/gateway/internal/replies"
)

var replyFormat = replies.Format

func send(ctx *fasthttp.RequestCtx, status int, reply any) error {
	body, err := json.Marshal(reply, replyFormat)
	if err != nil {
		return err
	}
	sendJSON(ctx, status, append(body, '\n'))
	return nil
}

func sendJSON(ctx *fasthttp.RequestCtx, status int, body []byte) {
	ctx.SetStatusCode(status)
	ctx.SetContentType(fiber.MIMEApplicationJSON)
	// SetBody would copy it into a buffer that the connection keeps.
	ctx.Response.SetBodyRaw(body)
}
