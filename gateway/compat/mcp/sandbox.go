package mcp

import (
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gateway/compat"
	"github.com/rung/rung/gateway/compat/internal/cells"
)

// idleLifetime outlasts a break in a conversation. Clients seldom say that one is over.
const idleLifetime = 2 * time.Hour

const (
	handlePrefix = "sbx_"
	// handleDigits hold 80 random bits, and are few enough for a model to copy.
	handleDigits = 16
)

// sandbox is what a model calls its session. It is found by a name in the
// session's metadata: the conversation's, or else a handle that the model holds.
type sandbox struct {
	name    string
	session string
	// handle is the name, if the model must pass it back.
	handle string
	// mustExist is true of a handle that the model passed. Were one made under
	// that name, two models that made up the same would share it.
	mustExist bool
	// fresh is true if this call made it.
	fresh bool
}

// errNoLinux is wrapped by the refusal to make a sandbox for want of a rung that keeps state.
var errNoLinux = errors.New("no rung keeps state")

// sandboxFor names the sandbox of a call, given its argument of that name.
func (v *visit) sandboxFor(handle string) (*sandbox, error) {
	switch {
	case handle != "":
		if !strings.HasPrefix(handle, handlePrefix) || len(handle) != len(handlePrefix)+handleDigits {
			return nil, noSandbox(handle)
		}
		return &sandbox{name: handle, handle: handle, mustExist: true}, nil
	case v.conversation != "":
		return &sandbox{name: v.conversation}, nil
	}
	handle = handlePrefix + strings.ToLower(rand.Text()[:handleDigits])
	return &sandbox{name: handle, handle: handle}, nil
}

func noSandbox(handle string) error {
	return api.Errorf(api.CodeNotFound,
		"there is no sandbox %.40q: it has ended, with its variables and files, or was never made. Leave out the sandbox argument to start a new one", handle)
}

// within does work in the sandbox's session, which it finds or makes. If that
// turns out to have ended before the work began, it does so once more.
func (v *visit) within(s *sandbox, work func(session string) (began bool, err error)) error {
	if err := v.locate(s, ""); err != nil {
		return err
	}
	began, err := work(s.session)
	if began || api.CodeOf(err) != api.CodeNotFound {
		return err
	}
	// It may be a file that is missing.
	if _, gone := v.Dispatcher.Session(v.ctx, compat.Call(v.r, s.session)); api.CodeOf(gone) != api.CodeNotFound {
		return err
	}
	if err := v.locate(s, s.session); err != nil {
		return err
	}
	_, err = work(s.session)
	return err
}

// locate fills in the session. ended is one that is known to be gone, or "".
func (v *visit) locate(s *sandbox, ended string) (err error) {
	id, release, err := v.sandboxes.take(v.ctx, v.keyOf(s.name))
	if err != nil {
		return err
	}
	defer func() { release(s.session) }()
	if s.session = id; id != "" && id != ended {
		return nil
	}
	switch {
	case s.handle == "":
		s.session, s.fresh, err = v.findOrOpen(s.name)
	case !s.mustExist:
		var made api.Session
		made, err = v.open(s.name)
		s.session, s.fresh = made.ID, true
	default:
		var found []api.Session
		s.session = ""
		if found, err = v.find(s.name); len(found) > 0 {
			s.session = found[0].ID
		} else if err == nil {
			err = noSandbox(s.handle)
		}
	}
	return err
}

func (v *visit) keyOf(name string) sandboxKey { return sandboxKey{compat.Caller(v.r).Owner(), name} }

// end ends a sandbox, if there is one.
func (v *visit) end(name string) error {
	_, release, err := v.sandboxes.take(v.ctx, v.keyOf(name))
	if err != nil {
		return err
	}
	defer release("")
	found, err := v.find(name)
	for _, s := range found {
		if failed := v.Dispatcher.EndSession(v.ctx, compat.Call(v.r, s.ID)); failed != nil && api.CodeOf(failed) != api.CodeNotFound {
			err = failed
		}
	}
	return err
}

func (v *visit) open(name string) (api.Session, error) {
	asked := api.SessionRequest{Metadata: map[string]string{metadataName: name}}
	if compat.Caller(v.r).Tenant.Tenancy == api.TenancyMulti {
		asked.Risk.Reach = api.ReachPrivate // As write_file will need, and a session's rung is fixed.
	}
	made, err := cells.Open(v.ctx, v.Dispatcher, compat.Call(v.r, ""), asked, idleLifetime)
	switch code := api.CodeOf(err); {
	case code == api.CodeTierUnavailable || code == api.CodeTierUnsuitable:
		return api.Session{}, errors.Join(err, errNoLinux)
	case err != nil:
		return api.Session{}, err
	}
	return *made, nil
}
