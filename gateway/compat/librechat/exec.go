package librechat

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strconv"

	"github.com/rung/rung/api"
	"github.com/rung/rung/dispatch"
	"github.com/rung/rung/gateway/compat"
)

type execRequest struct {
	Lang   string    `json:"lang"`
	Code   string    `json:"code"`
	Args   []string  `json:"args"`
	UserID string    `json:"user_id"`
	Files  []fileRef `json:"files"`
	// RuntimeSessionHint asks for variables to be kept between calls.
	RuntimeSessionHint string `json:"runtime_session_hint"`
}

// fileRef names a kept file, in a request or a reply.
type fileRef struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// SessionID is the old client's name for StorageSessionID.
	SessionID        string `json:"session_id,omitempty"`
	StorageSessionID string `json:"storage_session_id,omitempty"`

	Kind       string `json:"kind,omitempty"`
	ResourceID string `json:"resource_id,omitempty"`
	Version    int64  `json:"version,omitzero"`
	Inherited  bool   `json:"inherited,omitzero"`
}

// execReply is all that the model learns. It reads no exit code.
type execReply struct {
	// SessionID is the bucket of the files that the run made.
	SessionID string    `json:"session_id"`
	Stdout    string    `json:"stdout"`
	Stderr    string    `json:"stderr"`
	Files     []fileRef `json:"files"`
}

// forTheModel are the refusals that a model can act on, or must not retry. It is shown no body but that of a 200.
var forTheModel = []api.Code{
	api.CodeInvalidRequest, api.CodeForbidden, api.CodeTooLarge, api.CodeInstallFailed,
	api.CodeTierNotAllowed, api.CodeTierUnsuitable, api.CodeTierUnavailable,
}

func (a *adapter) exec(w http.ResponseWriter, r *http.Request) error {
	var asked execRequest
	if err := compat.ReadJSON(r, &asked); err != nil {
		return err
	}
	files, user := a.locker(r, asked.UserID)
	reply, err := a.run(w, r, &asked, files, user)
	if refusal, ok := errors.AsType[*api.Error](err); ok && slices.Contains(forTheModel, refusal.Code) {
		reply = &execReply{}
		reply.note("the code was not run: %s", compat.Judge(r, err).Message)
	} else if err != nil {
		return err
	}
	reply.SessionID = files.Bucket()
	compat.WriteJSON(w, http.StatusOK, reply)
	return nil
}

func (a *adapter) run(w http.ResponseWriter, r *http.Request, asked *execRequest, files *dispatch.Locker, user string) (*execReply, error) {
	if asked.RuntimeSessionHint != "" || r.Header.Get("X-CodeAPI-Expected-Profile") == "stateful" {
		return nil, api.Errorf(api.CodeInvalidRequest, "Rung doesn't support LibreChat's stateful code sessions; turn them off for this agent")
	}
	body := &api.RunRequest{Language: asked.Lang, Code: asked.Code, Args: asked.Args, User: user}
	inputs := make([]dispatch.Input, len(asked.Files))
	for i, f := range asked.Files {
		group := holder{f.Kind, f.ResourceID, strconv.FormatInt(f.Version, 10)}.group()
		inputs[i] = dispatch.Input{Ref: dispatch.Ref{Bucket: cmp.Or(f.StorageSessionID, f.SessionID), ID: f.ID, Group: group}, Path: f.Name}
	}
	brought, err := files.Bring(r.Context(), body, inputs)
	if err != nil {
		return nil, err
	}
	defer brought.Release()
	ran, err := a.Run(w, r, body)
	if err != nil {
		return nil, err
	}
	files.Counted()

	reply := replyOf(ran, compat.Caller(r).Limits(body.Limits))
	reply.noteSkipped("is not in /mnt/data", brought.Skipped)
	reply.keep(r, files, ran)
	// The old client would take an unchanged file for a new one, and then look for it in the wrong bucket.
	if slices.ContainsFunc(asked.Files, func(f fileRef) bool { return f.StorageSessionID != "" }) {
		reply.inherit(brought.Inputs)
	}
	return reply, nil
}

// programmatic answers with a 200, since the client shows no other body.
func programmatic(w http.ResponseWriter, _ *http.Request) error {
	const why = "Rung doesn't support /exec/programmatic (programmatic tool calling); call the tools directly, and run code with the code or bash tool"
	compat.WriteJSON(w, http.StatusOK, map[string]string{"status": "error", "error": why})
	return nil
}
