// Package compat is what the adapters for other systems' protocols share. Each
// adapter is a package below it: a net/http handler that translates, and leaves
// all else to the dispatcher.
package compat

import (
	"cmp"
	"io"
	"log/slog"
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json"

	"github.com/rung/rung/api"
	"github.com/rung/rung/dispatch"
	"github.com/rung/rung/gateway/internal/replies"
	"github.com/rung/rung/image"
	"github.com/rung/rung/tenants"
)

// Service is what an adapter may use.
type Service struct {
	Dispatcher *dispatch.Dispatcher
	Tenants    *tenants.Registry
	// Images may be nil.
	Images  *image.Store
	Tokens  *Signer
	Version string
	// MaxBodyBytes bounds a request's body, unless Unlimit is called.
	MaxBodyBytes int64
	// Hold reads a WebSocket's message within the server's budget for bodies.
	// Unless it fails, the bytes count against the caller until release is called.
	Hold func(caller *tenants.Caller, message io.Reader) (data []byte, release func(), err error)
	// Draining is closed when a shutdown begins. That waits for every handler,
	// so a stream or a WebSocket that is merely idle must then end.
	Draining <-chan struct{}
	Log      *slog.Logger
}

// Adapter serves one protocol.
//
// Its handler sees a path without the mount and the key segment, and only
// requests that Identify let through. The request's context ends when the
// client leaves, once the body has been read. The errors of the body are
// *api.Error. The writer can be flushed and hijacked, and sends no trailers.
// A panic with http.ErrAbortHandler cuts the reply off, so that it doesn't look complete.
type Adapter interface {
	http.Handler
	// Identify finds the caller from the headers and URL alone, and may be asked
	// more than once. key is what the path, X-API-Key or Authorization: Bearer
	// held, in that order, or "". A nil caller with a nil error lets an open route through.
	Identify(r *http.Request, key string) (*tenants.Caller, error)
	// Refuse writes the protocol's own shape of an error.
	Refuse(w http.ResponseWriter, r *http.Request, e *api.Error)
}

// Fail judges an error and has the adapter refuse with it, with Retry-After if that applies.
func Fail(a Adapter, w http.ResponseWriter, r *http.Request, err error) {
	refusal := Judge(r, err)
	if wait := replies.RetryAfter(refusal); wait != "" {
		w.Header().Set("Retry-After", wait)
	}
	a.Refuse(w, r, refusal)
}

// Status is Rung's own status for a refusal.
func Status(e *api.Error) int {
	return cmp.Or(replies.Statuses[e.Code], http.StatusInternalServerError)
}

// Unsupported refuses a call by its name. offered completes "this adapter offers".
func Unsupported(r *http.Request, offered string) error {
	return api.Errorf(api.CodeNotFound, "Rung doesn't support %s %.100q; this adapter offers %s", r.Method, tenants.MaskKeys(r.URL.Path), offered)
}

// WriteJSON replies with v, in which a nil list or map is an empty one.
func WriteJSON(w http.ResponseWriter, status int, v any) {
	body, err := json.Marshal(v, replies.Format)
	if err != nil {
		panic(err) // The adapter's type is at fault, and the gateway refuses in its name.
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) // It fails only if the client has gone.
}

// Run runs a program for the request, and names the rung and the score in the reply's headers.
func (s *Service) Run(w http.ResponseWriter, r *http.Request, body *api.RunRequest) (*api.RunReply, error) {
	return s.run(w, r, Request(r, body))
}

// Grade is Run for a caller that takes a timeout as a verdict on the program.
func (s *Service) Grade(w http.ResponseWriter, r *http.Request, body *api.RunRequest) (*api.RunReply, error) {
	request := Request(r, body)
	request.Graded = true
	return s.run(w, r, request)
}

func (s *Service) run(w http.ResponseWriter, r *http.Request, request dispatch.Request) (*api.RunReply, error) {
	reply, err := s.Dispatcher.Run(r.Context(), request)
	if err == nil {
		w.Header().Set(api.HeaderTier, string(reply.Tier))
		w.Header().Set(api.HeaderRisk, strconv.Itoa(reply.Route.Score))
	}
	return reply, err
}
