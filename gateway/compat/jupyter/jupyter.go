// Package jupyter serves as much of a Jupyter server as Open WebUI's code
// interpreter uses: kernels, which are sessions, and their WebSocket.
package jupyter

import (
	"cmp"
	"crypto/rand"
	"net/http"
	"strings"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gateway/compat"
	"github.com/rung/rung/gateway/compat/internal/cells"
	"github.com/rung/rung/tenants"
)

const (
	kernelName  = "python3"
	kernelsPath = "/api/kernels"
	// idleLifetime ends a kernel that is never deleted, before it would be paused to disk. Open WebUI uses each for one run.
	idleLifetime = 3 * time.Minute
	// lonePrefix starts the id of a kernel that has no session, whose cells each run by themselves.
	lonePrefix = "lone_"
)

type adapter struct{ *compat.Service }

// New makes the adapter.
func New(s *compat.Service) compat.Adapter { return &adapter{s} }

func (a *adapter) Identify(r *http.Request, key string) (*tenants.Caller, error) {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "token") {
		key = cmp.Or(key, strings.TrimSpace(token))
	}
	if key = cmp.Or(key, r.URL.Query().Get("token")); key == "" {
		return nil, api.Errorf(api.CodeUnauthorized, "no API key; choose token authentication, with the key as the token. Passwords aren't supported")
	}
	return a.Tenants.Authenticate(key)
}

func (a *adapter) Refuse(w http.ResponseWriter, r *http.Request, e *api.Error) {
	// Open WebUI would show its user this request's URL, which holds a key that may be good. The WebSocket's refusal has none.
	if status := compat.Status(e); r.Method == http.MethodPost && pathOf(r) == kernelsPath && (status >= 500 || status == http.StatusTooManyRequests) {
		compat.WriteJSON(w, http.StatusCreated, describe(lonePrefix+rand.Text(), nil))
		return
	}
	compat.WriteJSON(w, compat.Status(e), map[string]any{"message": e.Message, "reason": e.Code})
}

func pathOf(r *http.Request) string { return strings.TrimSuffix(r.URL.Path, "/") }

func (a *adapter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := a.route(w, r); err != nil {
		compat.Fail(a, w, r, err)
	}
}

func (a *adapter) route(w http.ResponseWriter, r *http.Request) error {
	route, id := pathOf(r), ""
	if rest, ok := strings.CutPrefix(route, kernelsPath+"/"); ok {
		id, _, _ = strings.Cut(rest, "/")
		route = kernelsPath + "/ID" + rest[len(id):]
	}
	switch r.Method + " " + route {
	case "POST /api/kernels":
		return a.start(w, r)
	case "GET /api/kernels/ID":
		session, err := a.sessionOf(r, id)
		if err == nil {
			compat.WriteJSON(w, http.StatusOK, describe(id, session))
		}
		return err
	case "GET /api/kernels/ID/channels":
		return a.connect(w, r, id)
	case "POST /api/kernels/ID/interrupt":
		return act(w, id, func() error {
			_, err := a.Dispatcher.Interrupt(r.Context(), compat.Call(r, id))
			return err
		})
	case "DELETE /api/kernels/ID":
		return act(w, id, func() error { return a.Dispatcher.EndSession(r.Context(), compat.Call(r, id)) })
	}
	return compat.Unsupported(r, "POST /api/kernels, and of a kernel GET, DELETE, /interrupt and /channels")
}

// start gives a kernel even if it gets no session. Its cell then runs by
// itself, or is refused in the one place where Open WebUI shows a cause.
func (a *adapter) start(w http.ResponseWriter, r *http.Request) error {
	var asked struct {
		Name string `json:"name"`
	}
	if err := compat.ReadJSON(r, &asked); err != nil {
		return err
	}
	if api.CanonicalLanguage(asked.Name) != api.Python {
		return compat.Invalid("name", "there is no kernel %.40q; use %s", asked.Name, kernelName)
	}
	id := lonePrefix + rand.Text()
	session, err := cells.Open(r.Context(), a.Dispatcher, compat.Call(r, ""), api.SessionRequest{Metadata: map[string]string{"jupyter": kernelName}}, idleLifetime)
	if err == nil {
		id = session.ID
	} else if api.CodeOf(err) == "" {
		return err
	}
	compat.WriteJSON(w, http.StatusCreated, describe(id, session))
	return nil
}

// sessionOf is nil for a kernel that has none.
func (a *adapter) sessionOf(r *http.Request, id string) (*api.Session, error) {
	if strings.HasPrefix(id, lonePrefix) {
		return nil, nil
	}
	return a.Dispatcher.Session(r.Context(), compat.Call(r, id))
}

// act does something to a kernel's session, if it has one.
func act(w http.ResponseWriter, id string, do func() error) error {
	if !strings.HasPrefix(id, lonePrefix) {
		if err := do(); err != nil {
			return err
		}
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func describe(id string, session *api.Session) map[string]any {
	state, used := "idle", time.Now()
	if session != nil {
		if used = session.LastUsedAt; session.Busy {
			state = "busy"
		}
	}
	return map[string]any{"id": id, "name": kernelName, "execution_state": state, "last_activity": timestamp(used), "connections": 0}
}

func timestamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000000Z") }
