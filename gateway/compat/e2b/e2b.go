// Package e2b serves the E2B SDKs. A sandbox is a session with a term. One
// mount takes the three services that they call: the control plane, which wants
// an API key, and a sandbox's daemon and interpreter, which want its token.
package e2b

import (
	"cmp"
	"net/http"
	"path"
	"strings"

	"github.com/rung/rung/api"
	"github.com/rung/rung/dispatch"
	"github.com/rung/rung/gateway/compat"
	"github.com/rung/rung/tenants"
)

const (
	tokenPurpose  = "e2b sandbox"
	headerSandbox = "E2b-Sandbox-Id"
)

// plane is which of E2B's services a request is for. Each has its own shape of error.
type plane int

const (
	controlPlane plane = iota
	// daemonPlane is the plain HTTP of a sandbox's daemon, and rpcPlane its Connect services.
	daemonPlane
	rpcPlane
	interpreterPlane
)

func planeOf(r *http.Request) plane {
	switch first, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/"); first {
	case "process.Process", "filesystem.Filesystem":
		return rpcPlane
	case "execute", "contexts":
		return interpreterPlane
	case "files", "health", "envs", "metrics", "init":
		return daemonPlane
	}
	return controlPlane
}

// handler gives an error only if it has written nothing.
type handler func(http.ResponseWriter, *http.Request) error

type adapter struct {
	*compat.Service
	routes *http.ServeMux
}

// New makes the adapter.
func New(s *compat.Service) compat.Adapter {
	mux := http.NewServeMux()
	a := &adapter{Service: s, routes: mux}
	for pattern, h := range map[string]handler{
		"POST /sandboxes":                      a.create,
		"POST /v2/sandboxes":                   a.create,
		"GET /sandboxes":                       a.list,
		"GET /v2/sandboxes":                    a.list,
		"GET /sandboxes/metrics":               unsupported,
		"GET /sandboxes/{id}":                  a.describe,
		"DELETE /sandboxes/{id}":               a.kill,
		"POST /sandboxes/{id}/connect":         a.connect,
		"POST /v2/sandboxes/{id}/connect":      a.connect,
		"POST /sandboxes/{id}/resume":          a.connect,
		"POST /sandboxes/{id}/timeout":         a.setTimeout,
		"PUT /sandboxes/{id}/paused-retention": a.setRetention,
		"POST /sandboxes/{id}/pause":           a.pause,
		"POST /sandboxes/{id}/fork":            a.fork,

		"POST /execute":                    a.execute,
		"POST /contexts":                   a.createContext,
		"GET /contexts":                    a.listContexts,
		"DELETE /contexts/{context}":       a.removeContext,
		"POST /contexts/{context}/restart": a.restartContext,

		"GET /health":                         a.health,
		"GET /files":                          a.download,
		"POST /files":                         a.upload,
		"POST /filesystem.Filesystem/Stat":    unary(a.stat),
		"POST /filesystem.Filesystem/ListDir": unary(a.listDir),
		"POST /filesystem.Filesystem/MakeDir": unary(a.makeDir),
		"POST /filesystem.Filesystem/Move":    unary(a.move),
		"POST /filesystem.Filesystem/Remove":  unary(a.remove),

		"POST /process.Process/Start":       a.start,
		"POST /process.Process/Connect":     a.attach,
		"POST /process.Process/StreamInput": a.streamInput,
		"POST /process.Process/List":        unary(a.listProcesses),
		"POST /process.Process/SendInput":   unary(a.sendInput),
		"POST /process.Process/CloseStdin":  unary(a.closeStdin),
		"POST /process.Process/SendSignal":  unary(a.sendSignal),

		"/": unsupported,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			err := checkUser(r)
			if err == nil {
				err = h(w, r)
			}
			if err != nil {
				compat.Fail(a, w, r, a.explain(r, err))
			}
		})
	}
	return a
}

func (a *adapter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// The mux would redirect such a path, to a place outside the mount.
	if r.URL.Path != path.Clean(r.URL.Path) {
		compat.Fail(a, w, r, unsupported(w, r))
		return
	}
	a.routes.ServeHTTP(w, r)
}

// Identify takes an API key on the control plane, and elsewhere only the token of the sandbox that is named.
func (a *adapter) Identify(r *http.Request, key string) (*tenants.Caller, error) {
	if planeOf(r) == controlPlane {
		return a.Tenants.Authenticate(key)
	}
	// Calls about contexts carry only the second.
	fields, ok := a.Tokens.Verify(tokenPurpose, cmp.Or(r.Header.Get("X-Access-Token"), r.Header.Get("E2B-Traffic-Access-Token")))
	if !ok || len(fields) != 2 || fields[0] != r.Header.Get(headerSandbox) {
		return nil, api.Errorf(api.CodeUnauthorized, "the access token is missing, or isn't that of the sandbox in %s; get one with Sandbox.connect", headerSandbox)
	}
	return a.Tenants.CallerByKeyID(fields[1])
}

// token acts as the caller's key, in one sandbox, for as long as that key lives.
func (a *adapter) token(r *http.Request, sandbox string) string {
	return a.Tokens.Sign(tokenPurpose, sandbox, compat.Caller(r).Key.ID)
}

func sandboxID(r *http.Request) string {
	if planeOf(r) == controlPlane {
		return r.PathValue("id")
	}
	return r.Header.Get(headerSandbox)
}

func call(r *http.Request) dispatch.Call { return compat.Call(r, sandboxID(r)) }

// checkUser refuses to act as any but the one user that a sandbox has.
func checkUser(r *http.Request) error {
	user, _, _ := r.BasicAuth()
	switch user = cmp.Or(r.URL.Query().Get("username"), user); {
	case planeOf(r) == controlPlane, user == "", user == "user", user == "sandbox":
		return nil
	}
	return compat.Invalid("user", "Rung doesn't support acting as %.40q, since a sandbox has one unprivileged user; leave it out", user)
}
