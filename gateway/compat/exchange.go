package compat

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/rung/rung/api"
	"github.com/rung/rung/dispatch"
	"github.com/rung/rung/tenants"
)

// Exchange is the gateway's side of one request. Adapters reach it through this package's functions.
type Exchange interface {
	ID() string
	// Protocol names the adapter.
	Protocol() string
	Caller() *tenants.Caller
	Judge(error) *api.Error
	ReadBody() ([]byte, error)
	Unlimit()
}

type carried struct {
	Exchange
	runs atomic.Int64
}

type exchangeKey struct{}

// WithExchange makes the context of a request to an adapter.
func WithExchange(ctx context.Context, e Exchange) context.Context {
	return context.WithValue(ctx, exchangeKey{}, &carried{Exchange: e})
}

func exchangeOf(r *http.Request) *carried { return r.Context().Value(exchangeKey{}).(*carried) }

// Caller is who Identify found.
func Caller(r *http.Request) *tenants.Caller { return exchangeOf(r).Caller() }

// Request is a run on the caller's behalf. Each has an id of its own, made from the request's.
func Request(r *http.Request, body *api.RunRequest) dispatch.Request {
	e := exchangeOf(r)
	id := "run_" + strings.TrimPrefix(e.ID(), "req_")
	if n := e.runs.Add(1); n > 1 {
		id += "_" + strconv.FormatInt(n, 10)
	}
	return dispatch.Request{ID: id, Caller: e.Caller(), Protocol: e.Protocol(), Pin: pinOf(r), Body: body}
}

// Call is a call about a session on the caller's behalf.
func Call(r *http.Request, session string) dispatch.Call {
	e := exchangeOf(r)
	return dispatch.Call{ID: e.ID(), Caller: e.Caller(), Protocol: e.Protocol(), Pin: pinOf(r), Session: session}
}

// pinOf joins several pins, so that they name no rung: none is quietly picked.
func pinOf(r *http.Request) string { return strings.Join(r.Header[api.HeaderTier], ", ") }

// Judge logs an error under the request's id, and gives what the caller may see of it.
func Judge(r *http.Request, err error) *api.Error { return exchangeOf(r).Judge(err) }

// ReadBody reads all of the body, decompressed, within the limit and the
// server's budget. r.Body has the bytes as they were sent, within the same.
func ReadBody(r *http.Request) ([]byte, error) { return exchangeOf(r).ReadBody() }

// Unlimit lifts the limit and the budget from r.Body, which the adapter streams and bounds itself.
func Unlimit(r *http.Request) { exchangeOf(r).Unlimit() }
