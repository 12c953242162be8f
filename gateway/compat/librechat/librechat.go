// Package librechat serves the API of LibreChat's code interpreter. It takes
// the field names of both generations of that client, and answers with both.
package librechat

import (
	"cmp"
	"math"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/rung/rung/api"
	"github.com/rung/rung/dispatch"
	"github.com/rung/rung/gateway/compat"
	"github.com/rung/rung/tenants"
)

type adapter struct {
	*compat.Service
	routes *http.ServeMux
}

// New makes the adapter.
func New(s *compat.Service) compat.Adapter {
	a := &adapter{s, http.NewServeMux()}
	for route, handler := range map[string]func(http.ResponseWriter, *http.Request) error{
		"POST /exec":                             a.exec,
		"POST /exec/programmatic":                programmatic,
		"POST /upload":                           a.upload,
		"POST /upload/batch":                     a.uploadBatch,
		"GET /download/{bucket}/{id}":            a.download,
		"GET /files/{bucket}":                    a.list,
		"GET /sessions/{bucket}/objects/{id}":    a.stat,
		"DELETE /files/{bucket}/{id}":            a.remove,
		"DELETE /sessions/{bucket}/objects/{id}": a.remove,
	} {
		a.handle(route, handler)
		// By convention the base URL ends in /v1.
		a.handle(strings.Replace(route, " ", " /v1", 1), handler)
	}
	a.handle("/", func(_ http.ResponseWriter, r *http.Request) error {
		return compat.Unsupported(r, "/exec, /upload, /upload/batch, /download, /files and /sessions/ID/objects")
	})
	return a
}

func (a *adapter) handle(route string, handler func(http.ResponseWriter, *http.Request) error) {
	a.routes.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) {
		if err := handler(w, r); err != nil {
			compat.Fail(a, w, r, err)
		}
	})
}

// ServeHTTP forgives a base URL that ends in a slash, where the mux would redirect out of the mount.
func (a *adapter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	r.URL.Path, r.URL.RawPath = path.Clean("/"+r.URL.Path), ""
	a.routes.ServeHTTP(w, r)
}

// Identify never passes over a token for a key that came with it, since only the token proves the user.
func (a *adapter) Identify(r *http.Request, key string) (*tenants.Caller, error) {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") && tenants.IsToken(token) {
		return a.Tenants.AuthenticateToken(strings.TrimSpace(token))
	}
	if key == "" {
		return nil, api.Errorf(api.CodeUnauthorized,
			"no token or API key; set CODEAPI_JWT_ENABLED=true, or end LIBRECHAT_CODE_BASEURL with /compat/librechat/key/KEY/v1")
	}
	return a.Tenants.Authenticate(key)
}

// Refuse gives the client the one word by which it knows to wait.
func (a *adapter) Refuse(w http.ResponseWriter, _ *http.Request, e *api.Error) {
	status, refusal := compat.Status(e), map[string]any{"error": e.Message, "message": e.Message, "code": e.Code}
	if status == http.StatusTooManyRequests {
		refusal["error"], refusal["retry_after_seconds"] = "rate_limited", max(1, math.Ceil(e.RetryAfter.Seconds()))
	}
	compat.WriteJSON(w, status, refusal)
}

// locker reaches the files of the request's user, who is also returned. A token names that user, whatever
// else is claimed. Its files are in a realm of their own, where no call without a token can reach them.
func (a *adapter) locker(r *http.Request, claimed string) (_ *dispatch.Locker, user string) {
	call, realm := compat.Call(r, ""), ""
	call.User = cmp.Or(r.Header.Get("User-Id"), claimed)
	if token := call.Caller.Token; token != nil {
		call.User, realm = token.Subject, "jwt:"+token.Realm
	}
	return a.Dispatcher.Locker(call, realm), call.User
}

// The kinds of thing that files belong to.
const (
	kindUser  = "user"
	kindAgent = "agent"
	kindSkill = "skill"
)

// holder is what a call says that a file belongs to. The old client says only which agent, and only sometimes.
type holder struct{ kind, id, version string }

func holderOf(fields url.Values) holder {
	if entity := fields.Get("entity_id"); entity != "" && !fields.Has("kind") {
		return holder{kind: kindAgent, id: entity}
	}
	return holder{fields.Get("kind"), fields.Get("id"), fields.Get("version")}
}

func (h holder) check() error {
	switch {
	case h.kind != "" && h.kind != kindUser && !h.shared():
		return compat.Invalid("kind", "%.80q is unknown; use user, agent or skill", h.kind)
	case h.shared() && h.id == "":
		return compat.Invalid("id", "is missing; name the %s", h.kind)
	case h.kind == kindSkill && h.version == "":
		return compat.Invalid("version", "is missing; a skill's files belong to one version of it")
	}
	return nil
}

func (h holder) shared() bool { return h.kind == kindAgent || h.kind == kindSkill }

// group is a locker's name for it. No file is in the group "user", so a call that says so reaches no shared one.
func (h holder) group() string {
	switch h.kind {
	case kindAgent:
		return h.kind + ":" + h.id
	case kindSkill:
		return h.kind + ":" + h.id + ":" + h.version
	}
	return h.kind
}

func (h holder) user() string {
	if h.kind == kindUser {
		return h.id
	}
	return ""
}
