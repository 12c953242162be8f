// Package mcp serves the Model Context Protocol over streamable HTTP, with
// tools that run code and handle files in one session for each conversation.
package mcp

import (
	"bytes"
	"context"
	"crypto/rand"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gateway/compat"
	"github.com/rung/rung/tenants"
)

const (
	headerSession = "Mcp-Session-Id"
	// handlesPath has no MCP sessions, for a client that uses one connection for many conversations.
	handlesPath = "handles"
	// maxMessageBytes is far more than a model writes. The SDK holds several copies of a message.
	maxMessageBytes = 16 << 20
	// keepAlive is well within the time for which proxies and clients bear a silent reply.
	keepAlive = 15 * time.Second
)

type adapter struct {
	*compat.Service
	// protocol is stateless, so that any node takes any request. The MCP session is kept by its id alone.
	protocol  http.Handler
	sandboxes sandboxes
	calls     calls
}

// New makes the adapter.
func New(s *compat.Service) compat.Adapter {
	a := &adapter{Service: s}
	server := a.newServer()
	a.protocol = sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{
		Stateless: true, StreamKeepAlive: keepAlive, MaxRequestBodyBytes: maxMessageBytes,
		DisableLocalhostProtection: true, // checkSite does it, and lets a proxy on the same host through.
	})
	return a
}

func (a *adapter) Identify(r *http.Request, key string) (*tenants.Caller, error) {
	if err := checkSite(r); err != nil {
		return nil, err
	}
	return a.Tenants.Authenticate(key)
}

// Refuse writes a JSON-RPC error, which clients take as the answer to their request although it has no id.
func (a *adapter) Refuse(w http.ResponseWriter, _ *http.Request, e *api.Error) {
	const serverError = -32000
	compat.WriteJSON(w, compat.Status(e), map[string]any{"jsonrpc": "2.0", "id": nil, "error": map[string]any{
		"code": serverError, "message": e.Message, "data": map[string]any{"code": e.Code},
	}})
}

// visit is one HTTP request.
type visit struct {
	*adapter
	r *http.Request
	// ctx ends when the client leaves or cancels. The SDK's own outlasts the request.
	ctx context.Context
	// conversation is what the MCP session's id holds, or "" if the request has none.
	conversation string
	handlesOnly  bool
}

type visitKey struct{}

func visitOf(ctx context.Context) *visit { return ctx.Value(visitKey{}).(*visit) }

func (a *adapter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := (&visit{adapter: a, r: r, ctx: r.Context()}).serve(w); err != nil {
		compat.Fail(a, w, r, err)
	}
}

func (v *visit) serve(w http.ResponseWriter) error {
	path := strings.Trim(v.r.URL.Path, "/")
	if v.handlesOnly = path == handlesPath; path != "" && !v.handlesOnly {
		return compat.Unsupported(v.r, "streamable HTTP at /mcp and /mcp/"+handlesPath)
	}
	if id := v.r.Header.Get(headerSession); id != "" && !v.handlesOnly {
		fields, ok := v.Tokens.Verify(v.purpose(), id)
		if !ok {
			return api.Errorf(api.CodeNotFound, "this tenant has no such MCP session; initialize another")
		}
		v.conversation = fields[0]
	}
	switch {
	case v.r.Method == http.MethodPost:
		return v.post(w)
	case v.r.Method != http.MethodDelete || v.handlesOnly:
		v.protocol.ServeHTTP(w, v.r) // It answers 405, which tells a client that there is no stream to listen to.
		return nil
	case v.conversation == "":
		return compat.Invalid(headerSession, "is missing; name the MCP session to end")
	}
	if err := v.end(v.conversation); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// purpose makes the id of an MCP session good for its tenant alone.
func (v *visit) purpose() string { return "mcp session of " + compat.Caller(v.r).Owner() }

// post does what takes an MCP session, and leaves the message to the SDK.
func (v *visit) post(w http.ResponseWriter) error {
	var body jsontext.Value
	if err := compat.ReadJSON(v.r, &body); err != nil {
		return err
	}
	if len(body) > maxMessageBytes {
		return api.Errorf(api.CodeTooLarge, "the message is over %d MiB; send less at a time", maxMessageBytes>>20)
	}
	var message struct {
		ID     jsontext.Value `json:"id"`
		Method string         `json:"method"`
		Params struct {
			RequestID jsontext.Value `json:"requestId"`
		} `json:"params"`
	}
	if json.Unmarshal(body, &message, jsontext.AllowInvalidUTF8(true)) != nil {
		return compat.Invalid("the body", "must be one JSON-RPC message, with its params as an object; batches aren't supported")
	}
	switch {
	case message.Method == "initialize" && !v.handlesOnly:
		w.Header().Set(headerSession, v.Tokens.Sign(v.purpose(), rand.Text()))
	case message.Method == "notifications/cancelled" && v.conversation != "":
		v.cancel(string(message.Params.RequestID))
	case message.Method == "tools/call" && v.conversation != "":
		defer v.track(string(message.ID))()
	}
	inner := v.r.WithContext(context.WithValue(v.r.Context(), visitKey{}, v))
	inner.Body = io.NopCloser(bytes.NewReader(body))
	v.protocol.ServeHTTP(w, inner)
	return nil
}
