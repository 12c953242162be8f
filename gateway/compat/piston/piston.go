// Package piston speaks version 2 of Piston's API.
package piston

import (
	"cmp"
	"net/http"
	"regexp"
	"strings"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gateway/compat"
	"github.com/rung/rung/tenants"
)

type adapter struct{ *compat.Service }

// New makes the adapter.
func New(s *compat.Service) compat.Adapter { return adapter{s} }

func (a adapter) Identify(_ *http.Request, key string) (*tenants.Caller, error) {
	return a.Tenants.Authenticate(key)
}

// Refuse adds success to Piston's shape. Without it piston-client takes a refusal for a list of runtimes, and crashes.
func (adapter) Refuse(w http.ResponseWriter, _ *http.Request, e *api.Error) {
	compat.WriteJSON(w, compat.Status(e), map[string]any{"message": e.Message, "success": false})
}

func (a adapter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var reply any
	var err error
	// The hosted service has the longer prefix.
	switch r.Method + " " + strings.Replace(strings.TrimSuffix(r.URL.Path, "/"), "/api/v2/piston/", "/api/v2/", 1) {
	case "GET /api/v2/runtimes":
		reply, err = a.runtimes(compat.Caller(r))
	case "POST /api/v2/execute":
		reply, err = a.execute(w, r)
	default:
		err = compat.Unsupported(r, "GET /api/v2/runtimes and POST /api/v2/execute")
	}
	if err != nil {
		compat.Fail(a, w, r, err)
		return
	}
	compat.WriteJSON(w, http.StatusOK, reply)
}

type runtime struct {
	Language string   `json:"language"`
	Version  string   `json:"version"`
	Aliases  []string `json:"aliases"`
}

// aliases are those of Piston's that api.CanonicalLanguage takes.
var aliases = map[string][]string{
	api.Python: {"py", "py3", "python3"}, api.JavaScript: {"js", "node", "nodejs"}, api.TypeScript: {"ts"}, api.Bash: {"sh"},
}

func (a adapter) runtimes(caller *tenants.Caller) ([]runtime, error) {
	languages, err := a.Dispatcher.Languages(caller)
	var interpreters map[string]string
	if a.Images != nil {
		// An image that is still being built, or is on another node, has languages but no versions.
		if described, err := a.Images.Describe(cmp.Or(caller.Key.Defaults.Image, api.DefaultImage)); err == nil {
			interpreters = described.Runtimes
		}
	}
	var all []runtime
	for _, name := range languages {
		interpreter := interpreters[name]
		if name == api.TypeScript {
			interpreter = interpreters[api.JavaScript]
		}
		all = append(all, runtime{name, versionOf(interpreter), aliases[name]})
	}
	return all, err
}

var semver = regexp.MustCompile(`\d+\.\d+\.\d+`)

// versionOf takes a name such as "CPython 3.13.5".
func versionOf(interpreter string) string { return cmp.Or(semver.FindString(interpreter), "0.0.0") }
