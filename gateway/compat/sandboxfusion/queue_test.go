package sandboxfusion

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/dispatch"
	"github.com/rung/rung/gateway/compat"
	"github.com/rung/rung/tenants"
	"github.com/rung/rung/tiers"
)

// loaded is a rung that refuses until a time, and then takes work over each program.
type loaded struct {
	refusal error
	until   time.Time
	work    time.Duration
}

func (*loaded) Name() api.Tier   { return api.GVisor }
func (*loaded) Close() error     { return nil }
func (*loaded) Info() tiers.Info { return tiers.Info{} }
func (*loaded) Release()         {}

func (*loaded) Status() tiers.Status {
	return tiers.Status{TierStatus: api.TierStatus{Available: true}}
}

func (l *loaded) Acquire(context.Context, tiers.Spec) (tiers.Sandbox, error) {
	if time.Now().Before(l.until) {
		return nil, l.refusal
	}
	return l, nil
}

func (l *loaded) Exec(ctx context.Context, _ *tiers.Program, _ tiers.Sink) (*tiers.Outcome, error) {
	select {
	case <-time.After(l.work):
		return &tiers.Outcome{Status: api.StatusOK}, nil
	case <-ctx.Done():
		return tiers.Killed(api.StatusCancelled), nil
	}
}

// exchange is a request with the default timeouts, for which verl waits 30 seconds.
type exchange struct{}

func (exchange) ID() string                { return "req_1" }
func (exchange) Protocol() string          { return "sandboxfusion" }
func (exchange) Unlimit()                  {}
func (exchange) ReadBody() ([]byte, error) { return []byte(`{"code": "1"}`), nil }

func (exchange) Caller() *tenants.Caller {
	return &tenants.Caller{Tenant: api.Tenant{Name: "acme", Tenancy: api.TenancySingle}}
}

func (exchange) Judge(err error) *api.Error {
	if refusal, ok := errors.AsType[*api.Error](err); ok {
		return refusal
	}
	return api.Errorf(api.CodeInternal, "a fault")
}

func TestLoadNeverLooksLikeAFailedTest(t *testing.T) {
	const s, never = time.Second, time.Hour
	full := api.Errorf(api.CodeOverloaded, "full")
	for name, c := range map[string]struct {
		refusal     error
		lasts, work time.Duration
		draining    bool
		status      int
		least, most time.Duration
	}{
		"a queue that clears":    {full, 15 * s, 10 * s, false, 200, 25 * s, 28 * s},
		"a queue that doesn't":   {full, never, 0, false, 504, 18 * s, 18 * s},
		"a rate limit that ends": {&api.Error{Code: api.CodeRateLimited, RetryAfter: 9 * s}, 9 * s, 0, false, 200, 9 * s, 10 * s},
		"one that doesn't":       {&api.Error{Code: api.CodeRateLimited, RetryAfter: 50 * s}, never, 0, false, 504, 18 * s, 18 * s},
		"a quota":                {api.Errorf(api.CodeQuotaExceeded, "spent"), never, 0, false, 504, 18 * s, 18 * s},
		"a stalled sandbox":      {nil, 0, never, false, 504, 28 * s, 28 * s},
		"a shutdown":             {full, never, 0, true, 504, 0, 0},
		"a missing rung":         {api.Errorf(api.CodeTierUnavailable, "gone"), never, 0, false, 504, 0, 0},
		"a fault":                {errors.New("broken"), never, 0, false, 504, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began, draining, w := time.Now(), make(chan struct{}), httptest.NewRecorder()
				if c.draining {
					close(draining)
				}
				rung := &loaded{c.refusal, began.Add(c.lasts), c.work}
				New(&compat.Service{Dispatcher: dispatch.New(dispatch.Options{Tiers: []tiers.Tier{rung}}), Draining: draining}).
					ServeHTTP(w, httptest.NewRequestWithContext(compat.WithExchange(t.Context(), exchange{}), http.MethodPost, "/run_code", nil))
				if took := time.Since(began); w.Code != c.status || took < c.least || took > c.most || strings.Contains(w.Body.String(), failed) {
					t.Errorf("got %d after %v: %s", w.Code, took, w.Body)
				}
			})
		})
	}
}
