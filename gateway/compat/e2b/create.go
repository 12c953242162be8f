package e2b

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gateway/compat"
	"github.com/rung/rung/tenants"
)

// A session's metadata holds these beside the caller's own.
const (
	ownPrefix      = "rung.e2b."
	keyTemplate    = ownPrefix + "template"
	keyIdempotency = ownPrefix + "idempotency-key"
)

const defaultTimeoutSeconds = 300

// stockTemplates are those that the SDKs ask for by themselves. They mean the key's default image.
var stockTemplates = []string{"base", "code-interpreter-v1"}

type newSandbox struct {
	Template         string            `json:"templateID"`
	Timeout          *int32            `json:"timeout"`
	CPUs             float64           `json:"cpuCount"`
	MemoryMB         int64             `json:"memoryMB"`
	AutoPause        bool              `json:"autoPause"`
	AutoPauseMemory  *bool             `json:"autoPauseMemory"`
	RetentionSeconds uint32            `json:"pausedRetentionSeconds"`
	Internet         *bool             `json:"allow_internet_access"`
	Network          networkRules      `json:"network"`
	Metadata         map[string]string `json:"metadata"`
	Env              map[string]string `json:"envVars"`
	MCP              map[string]any    `json:"mcp"`
	IAM              map[string]any    `json:"iam"`
	Volumes          []any             `json:"volumeMounts"`
}

func isFalse(flag *bool) bool { return flag != nil && !*flag }

func (a *adapter) create(w http.ResponseWriter, r *http.Request) error {
	var asked newSandbox
	if err := compat.ReadJSON(r, &asked); err != nil {
		return err
	}
	length, err := termMS(asked.Timeout)
	if err != nil {
		return err
	}
	request, err := asked.request(compat.Caller(r))
	if err != nil {
		return err
	}
	made, err := a.madeBefore(r, request)
	if made == nil && err == nil {
		made, err = a.Dispatcher.CreateForTerm(r.Context(), call(r), request, api.Term{LengthMS: length, ThenPause: asked.AutoPause})
	}
	if err == nil {
		compat.WriteJSON(w, http.StatusCreated, a.opened(r, made))
	}
	return err
}

// madeBefore finds the sandbox of an earlier request with the same Idempotency-Key, which it puts in this one.
func (a *adapter) madeBefore(r *http.Request, request *api.SessionRequest) (*api.Session, error) {
	key := r.Header.Get("Idempotency-Key")
	if key == "" {
		return nil, nil
	}
	request.Metadata[keyIdempotency] = key
	all, err := a.sandboxes(r)
	if at := slices.IndexFunc(all, func(s api.Session) bool { return s.Metadata[keyIdempotency] == key && s.ForkedFrom == "" }); at >= 0 {
		return &all[at], nil
	}
	return nil, err
}

func termMS(seconds *int32) (int64, error) {
	switch {
	case seconds == nil:
		return defaultTimeoutSeconds * 1000, nil
	case *seconds < 1:
		return 0, compat.Invalid("timeout", "is %d; give the seconds for which the sandbox is to run, at least 1", *seconds)
	}
	return int64(*seconds) * 1000, nil
}

func (n *newSandbox) request(caller *tenants.Caller) (*api.SessionRequest, error) {
	switch {
	case n.MCP != nil:
		return nil, notSupported("E2B's MCP gateway", "leave out mcp")
	case len(n.IAM) > 0:
		return nil, notSupported("workload identities", "leave out iam, and give the key default secrets")
	case len(n.Volumes) > 0:
		return nil, notSupported("volumes", "leave out the mounts, and write the files")
	case isFalse(n.AutoPauseMemory):
		return nil, onlyFullPauses()
	}
	template := cmp.Or(n.Template, stockTemplates[0])
	request := &api.SessionRequest{
		Limits: api.Limits{CPUs: n.CPUs, MemoryMB: n.MemoryMB}, Env: n.Env, Metadata: map[string]string{keyTemplate: template},
		Lifetimes: api.Lifetimes{IdleTimeoutMS: int64(n.RetentionSeconds) * 1000},
	}
	for name := range n.Metadata {
		if strings.HasPrefix(name, ownPrefix) {
			return nil, compat.Invalid("metadata", "names that start with %s are Rung's own; use another", ownPrefix)
		}
	}
	maps.Copy(request.Metadata, n.Metadata)
	if !slices.Contains(stockTemplates, template) {
		request.Image = template
	}
	// The SDKs time a cell themselves, and hang up.
	request.Limits.TimeoutMS = min(cmp.Or(caller.Key.Defaults.Limits.TimeoutMS, caller.Ceilings().TimeoutMS), caller.Ceilings().TimeoutMS)
	// Any sandbox may be sent files, and its rung must hold that from the start.
	if caller.Tenant.Tenancy == api.TenancyMulti {
		request.Risk.Reach = api.ReachPrivate
	}
	var err error
	if request.Network, err = n.Network.allowed(isFalse(n.Internet), caller.Key.Defaults.Network); err != nil {
		return nil, err
	}
	if request.Network != nil && len(request.Network.Allow) == 0 {
		request.Secrets = []string{} // They would have nowhere to go.
	}
	return request, nil
}

func onlyFullPauses() error {
	return notSupported("pausing or resuming only the file system", "leave out that mode, and the memory is kept too")
}
