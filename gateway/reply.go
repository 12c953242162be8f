package gateway

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/gofiber/fiber/v2"
	"github.com/valyala/fasthttp"
)

// replyFormat reads the api package's tags as encoding/json does. Unlike that
// encoder, this one writes a nil list as [], and lets go of a huge reply's buffer.
var replyFormat = json.JoinOptions(
	jsonv1.OmitEmptyWithLegacySemantics(true), jsontext.AllowInvalidUTF8(true), json.Deterministic(true),
)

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
