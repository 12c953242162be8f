package e2b

import (
	"net/http"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gateway/compat"
)

// connect resumes a paused sandbox. One that is running has its timeout lengthened, but never shortened.
func (a *adapter) connect(w http.ResponseWriter, r *http.Request) error {
	s, length, err := a.readChange(r, &change{})
	if err != nil {
		return err
	}
	status := http.StatusOK
	if s.Term.Suspended {
		status = http.StatusCreated
	}
	if s, err = a.runFor(r, s, length); err == nil {
		compat.WriteJSON(w, status, a.opened(r, s))
	}
	return err
}

func (a *adapter) runFor(r *http.Request, s *api.Session, lengthMS int64) (_ *api.Session, err error) {
	c := compat.Call(r, s.ID)
	if s.Term.Suspended || time.Until(s.Term.EndsAt).Milliseconds() < lengthMS {
		if s, err = a.Dispatcher.Renew(r.Context(), c, lengthMS); err != nil {
			return nil, err
		}
	}
	if s.Term.Suspended {
		return a.Dispatcher.Resume(r.Context(), c)
	}
	return s, nil
}

func (a *adapter) setTimeout(w http.ResponseWriter, r *http.Request) error {
	_, length, err := a.readChange(r, &change{})
	if err == nil {
		_, err = a.Dispatcher.Renew(r.Context(), call(r), length)
	}
	return done(w, err)
}

func (a *adapter) setRetention(w http.ResponseWriter, r *http.Request) error {
	var asked change
	if _, err := a.find(r, &asked); err != nil {
		return err
	}
	if asked.RetentionSeconds == 0 {
		return notSupported("keeping a paused sandbox for ever", "give a number of seconds")
	}
	_, err := a.Dispatcher.UpdateSession(r.Context(), call(r), api.Lifetimes{IdleTimeoutMS: int64(asked.RetentionSeconds) * 1000})
	return done(w, err)
}

func (a *adapter) pause(w http.ResponseWriter, r *http.Request) error {
	s, _, err := a.readChange(r, &change{})
	switch {
	case err != nil:
		return err
	case s.Term.Suspended:
		return paused()
	}
	_, err = a.Dispatcher.Pause(r.Context(), call(r))
	return done(w, err)
}

// forked is one copy, or why it couldn't be started.
type forked struct {
	Sandbox *sandbox `json:"sandbox,omitzero"`
	Error   *failure `json:"error,omitzero"`
}

func (a *adapter) fork(w http.ResponseWriter, r *http.Request) error {
	var asked change
	_, length, err := a.readChange(r, &asked)
	if err != nil {
		return err
	}
	copies, err := a.Dispatcher.Fork(r.Context(), call(r), asked.Count)
	if err != nil {
		return err
	}
	results := make([]forked, len(copies.Sessions))
	for i, made := range copies.Sessions {
		s, err := a.runFor(r, &made, length)
		if err == nil {
			results[i].Sandbox = new(a.opened(r, s))
			continue
		}
		refusal := compat.Judge(r, err)
		results[i].Error = &failure{statusOf(controlPlane, refusal), refusal.Message}
		// The caller won't learn its id. If this fails too, it is listed until it expires.
		_ = a.Dispatcher.EndSession(r.Context(), compat.Call(r, made.ID))
	}
	compat.WriteJSON(w, http.StatusCreated, results)
	return nil
}
