package e2b

import (
	"cmp"
	"maps"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gateway/compat"
)

const (
	// envdVersion has the SDKs use a default user, close stdin, and stream and compress uploads. The next step, 0.6.2, is file metadata.
	envdVersion = "0.5.7"
	// domain is what the SDKs build a port's address from, without asking. Left out, it would be E2B's.
	domain = "rung-does-not-support-ports.invalid"
)

// sandbox has the fields of each of the control plane's descriptions.
type sandbox struct {
	ID               string            `json:"sandboxID"`
	Template         string            `json:"templateID"`
	Client           string            `json:"clientID"`
	Domain           string            `json:"domain"`
	EnvdVersion      string            `json:"envdVersion"`
	AccessToken      string            `json:"envdAccessToken,omitempty"`
	TrafficToken     string            `json:"trafficAccessToken,omitempty"`
	State            api.SessionState  `json:"state"`
	StartedAt        time.Time         `json:"startedAt"`
	EndAt            time.Time         `json:"endAt"`
	ExpiresAt        *time.Time        `json:"expiresAt"`
	RetentionSeconds int64             `json:"pausedRetentionSeconds"`
	CPUs             int               `json:"cpuCount"`
	MemoryMB         int64             `json:"memoryMB"`
	DiskMB           int64             `json:"diskSizeMB"`
	Metadata         map[string]string `json:"metadata"`
	Internet         bool              `json:"allowInternetAccess"`
	Network          networkRules      `json:"network"`
	Lifecycle        lifecycle         `json:"lifecycle"`
}

type lifecycle struct {
	AutoResume bool   `json:"autoResume"`
	OnTimeout  string `json:"onTimeout"`
}

func sandboxOf(s *api.Session) sandbox {
	b := sandbox{
		ID: s.ID, Template: s.Metadata[keyTemplate], Client: "rung", Domain: domain, EnvdVersion: envdVersion, State: stateOf(s),
		StartedAt: s.CreatedAt, EndAt: earlier(s.Term.EndsAt, s.ExpiresAt), RetentionSeconds: s.IdleTimeoutMS / 1000,
		CPUs: int(math.Ceil(s.Limits.CPUs)), MemoryMB: s.Limits.MemoryMB, DiskMB: s.Limits.WorkspaceMB, Metadata: maps.Clone(s.Metadata),
		Network: networkRules{DenyOut: []string{everywhere}}, Lifecycle: lifecycle{AutoResume: true, OnTimeout: "kill"},
	}
	maps.DeleteFunc(b.Metadata, func(name, _ string) bool { return strings.HasPrefix(name, ownPrefix) })
	if s.Network != nil {
		b.Internet, b.Network.AllowOut = true, s.Network.Allow
	}
	if s.Term.ThenPause {
		b.Lifecycle.OnTimeout = "pause"
	}
	if s.Term.Suspended {
		b.ExpiresAt = new(earlier(s.LastUsedAt.Add(time.Duration(s.IdleTimeoutMS)*time.Millisecond), s.ExpiresAt))
	}
	return b
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

// stateOf goes by the term: a pause that the node made, for room or at a restart, is none of the caller's business.
func stateOf(s *api.Session) api.SessionState {
	if s.Term.Suspended {
		return api.SessionPaused
	}
	return api.SessionRunning
}

// opened describes a sandbox with the token that opens it.
func (a *adapter) opened(r *http.Request, s *api.Session) sandbox {
	b := sandboxOf(s)
	b.AccessToken = a.token(r, s.ID)
	b.TrafficToken = b.AccessToken
	return b
}

// isSandbox keeps the tenant's other sessions out of the SDKs' sight, and so of a script that kills all it finds.
func isSandbox(s *api.Session) bool { return s.Term.LengthMS > 0 }

// find reads the request's body, if there is to be one, and gives the sandbox that it is about.
func (a *adapter) find(r *http.Request, body any) (*api.Session, error) {
	if body != nil {
		if err := compat.ReadJSON(r, body); err != nil {
			return nil, err
		}
	}
	s, err := a.Dispatcher.Session(r.Context(), call(r))
	if api.CodeOf(err) == api.CodeNotFound || err == nil && !isSandbox(s) {
		return nil, gone()
	}
	return s, err
}

func (a *adapter) describe(w http.ResponseWriter, r *http.Request) error {
	s, err := a.find(r, nil)
	if err == nil {
		compat.WriteJSON(w, http.StatusOK, a.opened(r, s))
	}
	return err
}

func paused() error {
	return api.Errorf(api.CodeInvalidRequest, saysPaused+"; connect to it to resume it")
}

func (a *adapter) health(w http.ResponseWriter, r *http.Request) error {
	s, err := a.find(r, nil)
	if err == nil && s.Term.Suspended {
		return paused()
	}
	return done(w, err)
}

// done answers a call that has nothing to tell.
func done(w http.ResponseWriter, err error) error {
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}

func (a *adapter) kill(w http.ResponseWriter, r *http.Request) error {
	if _, err := a.find(r, nil); err != nil {
		return err
	}
	return done(w, a.Dispatcher.EndSession(r.Context(), call(r)))
}

// change is the body of any call that changes a sandbox's life.
type change struct {
	Timeout          *int32  `json:"timeout"`
	Memory           *bool   `json:"memory"`
	MemoryMB         int64   `json:"memoryMB"`
	CPUs             float64 `json:"cpuCount"`
	Count            int     `json:"count"`
	RetentionSeconds uint32  `json:"pausedRetentionSeconds"`
}

// readChange gives the sandbox, and the length of the term that is asked for.
func (a *adapter) readChange(r *http.Request, asked *change) (s *api.Session, lengthMS int64, err error) {
	switch s, err = a.find(r, asked); {
	case err != nil:
		return nil, 0, err
	case isFalse(asked.Memory):
		return nil, 0, onlyFullPauses()
	case cmp.Or(asked.MemoryMB, s.Limits.MemoryMB) != s.Limits.MemoryMB || cmp.Or(asked.CPUs, s.Limits.CPUs) != s.Limits.CPUs:
		return nil, 0, notSupported("resizing a sandbox", "create another of the size that is needed")
	}
	lengthMS, err = termMS(asked.Timeout)
	return s, lengthMS, err
}
