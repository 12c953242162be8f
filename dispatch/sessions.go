package dispatch

import (
	"context"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tenants"
)

// Call is one authenticated call about sessions, other than a run. Its errors are those of Run.
type Call struct {
	// ID is the request's.
	ID     string
	Caller *tenants.Caller
	// Protocol names the adapter that it came by, for the audit, or is "".
	Protocol string
	// Session is the session's id. User, if set, must be the session's, if that has one.
	Session, User string
	// Pin is the X-Rung-Tier header as it came, or "".
	Pin string
	// RateLimit, if set, is filled in, whether or not the call is refused.
	RateLimit *api.RateLimit
}

// CreateSession opens a session on the lowest Linux rung that holds its risk.
func (d *Dispatcher) CreateSession(ctx context.Context, c Call, r *api.SessionRequest) (*api.Session, error) {
	got, err := d.call(ctx, c, &errand{Op: opCreate, Create: r})
	return got.Session, err
}

// CreateForTerm is CreateSession for one that has a term, of which LengthMS and ThenPause count.
func (d *Dispatcher) CreateForTerm(ctx context.Context, c Call, r *api.SessionRequest, term api.Term) (*api.Session, error) {
	got, err := d.call(ctx, c, &errand{Op: opCreate, Create: r, Term: term})
	return got.Session, err
}

// Renew starts a session's term afresh, with this length. It doesn't resume it.
func (d *Dispatcher) Renew(ctx context.Context, c Call, lengthMS int64) (*api.Session, error) {
	got, err := d.call(ctx, c, &errand{Op: opRenew, Term: api.Term{LengthMS: lengthMS}})
	return got.Session, err
}

// Sessions lists, from every node, those that the caller may use. With a User it lists only that user's.
func (d *Dispatcher) Sessions(ctx context.Context, c Call) (*api.SessionList, error) {
	got, err := d.call(ctx, c, &errand{Op: opList})
	return got.List, err
}

// Session describes one, and doesn't resume it.
func (d *Dispatcher) Session(ctx context.Context, c Call) (*api.Session, error) {
	got, err := d.call(ctx, c, &errand{Op: opGet})
	return got.Session, err
}

// UpdateSession changes the lifetimes that are set.
func (d *Dispatcher) UpdateSession(ctx context.Context, c Call, l api.Lifetimes) (*api.Session, error) {
	got, err := d.call(ctx, c, &errand{Op: opUpdate, Lifetimes: l})
	return got.Session, err
}

// EndSession ends a session, and removes all that it held.
func (d *Dispatcher) EndSession(ctx context.Context, c Call) error {
	_, err := d.call(ctx, c, &errand{Op: opEnd})
	return err
}

// Interrupt stops a session's running cells.
func (d *Dispatcher) Interrupt(ctx context.Context, c Call) (*api.Session, error) {
	got, err := d.call(ctx, c, &errand{Op: opInterrupt})
	return got.Session, err
}

// Pause writes a session's state to disk, and frees its memory.
func (d *Dispatcher) Pause(ctx context.Context, c Call) (*api.Session, error) {
	got, err := d.call(ctx, c, &errand{Op: opPause})
	return got.Session, err
}

// Resume starts a paused session ahead of its next use.
func (d *Dispatcher) Resume(ctx context.Context, c Call) (*api.Session, error) {
	got, err := d.call(ctx, c, &errand{Op: opResume})
	return got.Session, err
}

// Fork makes count copies of a session, or none. Zero means one.
func (d *Dispatcher) Fork(ctx context.Context, c Call, count int) (*api.SessionList, error) {
	got, err := d.call(ctx, c, &errand{Op: opFork, Count: count})
	return got.List, err
}

// DropContext ends the interpreter that a run with this context and language would use.
func (d *Dispatcher) DropContext(ctx context.Context, c Call, context, language string) error {
	_, err := d.call(ctx, c, &errand{Op: opDrop, Body: &api.RunRequest{Context: context, Language: language}})
	return err
}

// AllSessions lists every tenant's sessions on every node, for the admin.
func (d *Dispatcher) AllSessions(ctx context.Context) (*api.SessionList, error) {
	got, err := d.gather(ctx, nil, &errand{Op: opListAll})
	return got.List, err
}

// EndAnySession ends any tenant's session, for the admin. The caller records that.
func (d *Dispatcher) EndAnySession(ctx context.Context, id string) error {
	_, err := d.deliver(ctx, nil, &errand{Op: opEndAny, Session: id})
	return err
}

func noSession(id string) error {
	return api.Errorf(api.CodeNotFound, "there is no session %.80q for this tenant and user; it may have ended or expired, so make another with POST /sessions", id)
}
