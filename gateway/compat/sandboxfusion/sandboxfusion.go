// Package sandboxfusion serves SandboxFusion's run_code, with which trainers
// such as verl grade programs. They score every error as a failed test, and try
// again only after a 504, so that is the answer to all that may pass.
package sandboxfusion

import (
	"net/http"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gateway/compat"
	"github.com/rung/rung/tenants"
)

type adapter struct{ *compat.Service }

// New makes the adapter.
func New(s *compat.Service) compat.Adapter { return adapter{s} }

func isPing(r *http.Request) bool { return r.Method == http.MethodGet && r.URL.Path == "/v1/ping" }

func (a adapter) Identify(r *http.Request, key string) (*tenants.Caller, error) {
	if isPing(r) {
		return nil, nil
	}
	return a.Tenants.Authenticate(key)
}

func (adapter) Refuse(w http.ResponseWriter, _ *http.Request, e *api.Error) {
	status := compat.Status(e)
	// An install can fail for its registry's sake.
	if status == http.StatusTooManyRequests || status >= http.StatusInternalServerError || e.Code == api.CodeInstallFailed {
		status = http.StatusGatewayTimeout
	}
	compat.WriteJSON(w, status, verdict{Status: sandboxError, Message: e.Message})
}

func (a adapter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var err error
	switch {
	case r.Method == http.MethodPost && r.URL.Path == "/run_code":
		err = a.runCode(w, r)
	case isPing(r):
		compat.WriteJSON(w, http.StatusOK, "pong")
	default:
		err = compat.Unsupported(r, "POST /run_code and GET /v1/ping")
	}
	if err != nil {
		compat.Fail(a, w, r, err)
	}
}

func (a adapter) runCode(w http.ResponseWriter, r *http.Request) error {
	var asked request
	if err := compat.ReadJSON(r, &asked); err != nil {
		return err
	}
	body, err := asked.program(r)
	if err != nil {
		return err
	}
	reply, err := a.persist(w, r, body, asked.patience())
	if err == nil {
		compat.WriteJSON(w, http.StatusOK, asked.verdict(reply))
	}
	return err
}
