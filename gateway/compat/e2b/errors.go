package e2b

import (
	"cmp"
	"errors"
	"net/http"
	"strings"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gateway/compat"
	"github.com/rung/rung/tenants"
)

// The refusals that E2B tells apart and Rung has no code for. Each borrows a
// code, for the gateway's log, and Refuse knows it by how its message begins.
const (
	saysUnsupported = "Rung doesn't support "
	// The Python SDK looks for "was not found".
	saysGone   = "the sandbox was not found"
	saysPaused = "the sandbox is paused"
	saysExists = "the folder exists already"
	saysLate   = "the command's timeout has passed"
)

func gone() error {
	return api.Errorf(api.CodeNotFound, saysGone+" for this tenant; it may have been killed or reached its timeout")
}

func notSupported(what, cure string) error {
	return api.Errorf(api.CodeInvalidRequest, saysUnsupported+"%s; %s", what, cure)
}

// features names what a path is for, by a part of it. The first that matches counts.
var features = [...][2]string{
	{"Watch", "watching folders"}, {"process.Process/Update", "PTYs"}, {"snapshots", "snapshots"}, {"metrics", "metrics"}, {"logs", "logs"},
	{"network", "changing a sandbox's network"}, {"volume", "volumes"}, {"secrets", "E2B's secrets"}, {"templates", "building templates or snapshots"},
}

func unsupported(_ http.ResponseWriter, r *http.Request) error {
	what := r.Method + " " + tenants.MaskKeys(r.URL.Path)
	what = strings.ToValidUTF8(what[:min(len(what), 150)], "")
	for _, feature := range features {
		if strings.Contains(r.URL.Path, feature[0]) {
			what = feature[1] + " (" + what + ")"
			break
		}
	}
	return notSupported(what, "it offers sandboxes, code, contexts, commands and files")
}

// explain tells a sandbox that is gone from a file, process or context that is.
func (a *adapter) explain(r *http.Request, err error) error {
	refusal, ok := errors.AsType[*api.Error](err)
	if !ok || refusal.Code != api.CodeNotFound || strings.HasPrefix(refusal.Message, saysGone) || sandboxID(r) == "" {
		return err
	}
	if _, lookup := a.Dispatcher.Session(r.Context(), call(r)); api.CodeOf(lookup) == api.CodeNotFound {
		return gone()
	}
	return err
}

func statusOf(p plane, e *api.Error) int {
	says := func(start string) bool { return strings.HasPrefix(e.Message, start) }
	switch {
	case says(saysUnsupported):
		return http.StatusNotImplemented
	case (says(saysGone) || says(saysPaused)) && p != controlPlane:
		return http.StatusBadGateway
	case says(saysPaused) || says(saysExists):
		return http.StatusConflict
	case says(saysLate):
		return http.StatusGatewayTimeout
	case e.Code == api.CodeWorkspaceFull:
		return http.StatusInsufficientStorage
	}
	return compat.Status(e)
}

// failure is an error outside the Connect services.
type failure struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (a *adapter) Refuse(w http.ResponseWriter, r *http.Request, e *api.Error) {
	p := planeOf(r)
	status := statusOf(p, e)
	switch {
	case p == rpcPlane && isStream(r):
		newStream(w, streamType).end(e)
	case p == rpcPlane:
		compat.WriteJSON(w, status, rpcErrorOf(e))
	case p == interpreterPlane:
		// The JavaScript SDK shows the body of only these two statuses.
		if fromFetch(r) && status != http.StatusBadGateway {
			status = http.StatusNotFound
		}
		http.Error(w, string(e.Code)+": "+e.Message, status)
	default:
		compat.WriteJSON(w, status, failure{status, e.Message})
	}
}

// fromFetch is true of the JavaScript SDK, which calls the interpreter with its runtime's own fetch.
func fromFetch(r *http.Request) bool {
	agent := r.UserAgent()
	return r.Header.Get("Sec-Fetch-Mode") != "" || strings.HasPrefix(agent, "Bun/") || strings.HasPrefix(agent, "Deno/")
}

// rpcError is an error of the Connect protocol.
type rpcError struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

var rpcCodes = map[int]string{
	http.StatusBadRequest: "invalid_argument", http.StatusUnauthorized: "unauthenticated", http.StatusForbidden: "permission_denied",
	http.StatusNotFound: "not_found", http.StatusConflict: "already_exists", http.StatusRequestEntityTooLarge: "out_of_range",
	http.StatusUnprocessableEntity: "failed_precondition", http.StatusTooManyRequests: "resource_exhausted", http.StatusNotImplemented: "unimplemented",
	http.StatusBadGateway: "unavailable", http.StatusServiceUnavailable: "aborted", http.StatusGatewayTimeout: "deadline_exceeded",
	http.StatusInsufficientStorage: "failed_precondition",
}

// rpcErrorOf keeps unavailable for a sandbox that is gone, which is what the SDKs take it to mean.
func rpcErrorOf(e *api.Error) *rpcError {
	return &rpcError{cmp.Or(rpcCodes[statusOf(rpcPlane, e)], "internal"), e.Message}
}
