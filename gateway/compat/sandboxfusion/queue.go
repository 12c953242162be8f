package sandboxfusion

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gateway/compat"
)

const (
	// slack is what verl waits beyond the two timeouts, less the time that a reply may take to reach it.
	slack = 10*time.Second - 2*time.Second
	// Pauses between tries grow from the first to the last.
	firstPause, lastPause = 100 * time.Millisecond, 2 * time.Second
)

var errUnfinished = api.Errorf(api.CodeOverloaded, "the server couldn't finish the run in time, through no fault of the program's; try again")

// persist runs a program, and waits out full queues and quotas for as long as
// that leaves it all of its timeout. It answers within patience.
func (a adapter) persist(w http.ResponseWriter, r *http.Request, body *api.RunRequest, patience time.Duration) (*api.RunReply, error) {
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	r = r.WithContext(ctx)
	lastStart := time.Now().Add(patience - body.Limits.Timeout())
	longestQueue := compat.Caller(r).Ceilings().QueueTimeoutMS
	for pause := firstPause; ; pause = min(2*pause, lastPause) {
		body.Limits.QueueTimeoutMS = min(max(time.Until(lastStart).Milliseconds(), 1), longestQueue)
		reply, err := a.Grade(w, r, body)
		refusal, refused := errors.AsType[*api.Error](err)
		switch {
		case err == nil && reply.Status == api.StatusCancelled, errors.Is(err, context.DeadlineExceeded):
			return nil, errUnfinished
		case !refused || !passes(refusal):
			return reply, err
		}
		// Requests that were refused together mustn't all come back together.
		wait := pause/2 + rand.N(pause/2)
		if refusal.Code == api.CodeRateLimited {
			wait += refusal.RetryAfter
		}
		// A wait that is too long is still begun: verl gives up after three quick refusals.
		left := time.Until(lastStart)
		if !a.sleep(ctx, min(wait, left)) || wait >= left {
			return nil, err
		}
	}
}

// passes is true of a refusal that load causes.
func passes(e *api.Error) bool {
	return e.Code == api.CodeOverloaded || e.Code == api.CodeRateLimited || e.Code == api.CodeQuotaExceeded
}

// sleep is false if it was cut short. After a shutdown, the next try may reach another node.
func (a adapter) sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
	case <-a.Draining:
	}
	return false
}
