// Package dify stands in for Dify's sandbox, which runs its code and template nodes.
package dify

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gateway/compat"
	"github.com/rung/rung/tenants"
)

type adapter struct{ *compat.Service }

// New makes the adapter.
func New(s *compat.Service) compat.Adapter { return adapter{s} }

// request leaves out preload, as Dify's own sandbox does by default. All that Dify puts there is a warm-up.
type request struct {
	Language      string `json:"language"`
	Code          string `json:"code"`
	EnableNetwork bool   `json:"enable_network"`
}

type envelope struct {
	Code    int     `json:"code"`
	Message string  `json:"message"`
	Data    *result `json:"data"`
}

type result struct {
	Stdout string `json:"stdout"`
	Stderr string `json:"stderr"`
	// Error fails the node, unless it is empty.
	Error    string `json:"error"`
	ExitCode int    `json:"exit_code"`
}

func isHealth(r *http.Request) bool { return r.Method == http.MethodGet && r.URL.Path == "/health" }

func isRun(r *http.Request) bool {
	return r.Method == http.MethodPost && r.URL.Path == "/v1/sandbox/run"
}

func (a adapter) Identify(r *http.Request, key string) (*tenants.Caller, error) {
	if isHealth(r) {
		return nil, nil
	}
	return a.Tenants.Authenticate(key)
}

// Refuse answers 200 where it can, since Dify shows the message of no other status.
func (adapter) Refuse(w http.ResponseWriter, r *http.Request, e *api.Error) {
	status := http.StatusOK
	if e.Code == api.CodeUnauthorized || e.Code == api.CodeOverloaded || !isRun(r) {
		status = compat.Status(e)
	}
	compat.WriteJSON(w, status, envelope{Code: -compat.Status(e), Message: e.Message})
}

func (a adapter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var err error
	switch {
	case isRun(r):
		err = a.run(w, r)
	case isHealth(r):
		compat.WriteJSON(w, http.StatusOK, "ok")
	default:
		err = compat.Unsupported(r, "POST /v1/sandbox/run and GET /health; packages come from the key's defaults")
	}
	if err != nil {
		compat.Fail(a, w, r, err)
	}
}

func (a adapter) run(w http.ResponseWriter, r *http.Request) error {
	var asked request
	if err := compat.ReadJSON(r, &asked); err != nil {
		return err
	}
	body := &api.RunRequest{Language: asked.Language}
	body.Code, body.Stdin = liftInputs(api.CanonicalLanguage(asked.Language), asked.Code)
	// Dify always says true, which asks for nothing beyond the key's defaults. A secret would open its own hosts.
	if !asked.EnableNetwork {
		body.Network, body.Secrets = &api.Network{}, []string{}
	}
	reply, err := a.Run(w, r, body)
	if err != nil {
		return err
	}
	compat.WriteJSON(w, http.StatusOK, envelope{Message: "success", Data: &result{
		Stdout: reply.Stdout, Stderr: reply.Stderr, Error: failure(reply), ExitCode: reply.ExitCode,
	}})
	return nil
}

func failure(reply *api.RunReply) string {
	why := compat.Stopped(reply)
	switch {
	case why != "":
	case reply.Status != api.StatusOK:
		why = fmt.Sprint("exit code ", reply.ExitCode)
	case compat.Cut(reply, reply.Stdout):
		// Both of the result's markers may be there, around a result with a hole in it.
		return "error: the node's output is too long to be returned whole; return or print less, or raise limits.output_bytes in the key's defaults"
	default:
		return ""
	}
	return strings.TrimSpace("error: " + why + "\n" + reply.Stderr)
}
