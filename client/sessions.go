package client

import (
	"context"
	"net/http"

	"github.com/rung/rung/api"
)

// User makes a call on a session for one end user, to whom the sessions of
// others are closed. A run and a new session name theirs in the request.
func User(name string) RunOption {
	return func(h http.Header) {
		if name != "" {
			h.Set(api.HeaderUser, name)
		}
	}
}

// CreateSession starts a sandbox that keeps its state. A run names it in Session.
func (c *Client) CreateSession(ctx context.Context, request api.SessionRequest, options ...RunOption) (*api.Session, error) {
	return call[api.Session](ctx, c, http.MethodPost, "/sessions", request, options...)
}

// Sessions lists those of the key's tenant, oldest first.
func (c *Client) Sessions(ctx context.Context, options ...RunOption) (*api.SessionList, error) {
	return call[api.SessionList](ctx, c, http.MethodGet, "/sessions", nil, options...)
}

// Session describes one session, and doesn't resume it.
func (c *Client) Session(ctx context.Context, id string, options ...RunOption) (*api.Session, error) {
	return onSession[api.Session](ctx, c, http.MethodGet, id, "", nil, options)
}

// UpdateSession changes the lifetimes that aren't zero.
func (c *Client) UpdateSession(ctx context.Context, id string, lifetimes api.Lifetimes, options ...RunOption) (*api.Session, error) {
	return onSession[api.Session](ctx, c, http.MethodPatch, id, "", lifetimes, options)
}

// EndSession destroys a session, with its files.
func (c *Client) EndSession(ctx context.Context, id string, options ...RunOption) error {
	return c.remove(ctx, "/sessions/", id, options...)
}

// Interrupt stops the session's running cells, which end as cancelled.
func (c *Client) Interrupt(ctx context.Context, id string, options ...RunOption) (*api.Session, error) {
	return onSession[api.Session](ctx, c, http.MethodPost, id, "/interrupt", nil, options)
}

// Pause writes a session's state to disk and frees its memory. The next call that needs it resumes it.
func (c *Client) Pause(ctx context.Context, id string, options ...RunOption) (*api.Session, error) {
	return onSession[api.Session](ctx, c, http.MethodPost, id, "/pause", nil, options)
}

// Resume brings a paused session back ahead of its next use.
func (c *Client) Resume(ctx context.Context, id string, options ...RunOption) (*api.Session, error) {
	return onSession[api.Session](ctx, c, http.MethodPost, id, "/resume", nil, options)
}

// Fork makes count independent copies of a session, or none.
func (c *Client) Fork(ctx context.Context, id string, count int, options ...RunOption) ([]api.Session, error) {
	list, err := onSession[api.SessionList](ctx, c, http.MethodPost, id, "/fork", api.ForkRequest{Count: count}, options)
	if err != nil {
		return nil, err
	}
	return list.Sessions, nil
}

// AllSessions lists every tenant's sessions, for the admin.
func (c *Client) AllSessions(ctx context.Context) (*api.SessionList, error) {
	return call[api.SessionList](ctx, c, http.MethodGet, "/admin/sessions", nil)
}

// EndAnySession ends a session of any tenant, for the admin.
func (c *Client) EndAnySession(ctx context.Context, id string) error {
	return c.remove(ctx, "/admin/sessions/", id)
}

func onSession[T any](ctx context.Context, c *Client, method, id, action string, body any, options []RunOption) (*T, error) {
	path, err := member("/sessions/", id)
	if err != nil {
		return nil, err
	}
	return call[T](ctx, c, method, path+action, body, options...)
}
