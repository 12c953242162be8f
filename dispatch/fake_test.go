package dispatch

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tenants"
	"github.com/rung/rung/tiers"
)

func TestMain(m *testing.M) {
	// The thread that starts Redis lasts as long as the process.
	goleak.VerifyTestMain(m, goleak.IgnoreTopFunction("github.com/rung/rung/internal/child.init.func1.1"))
}

// fakeRung prints its name for any program. Tests that set its durations run on synctest's clock.
type fakeRung struct {
	name   api.Tier
	status tiers.Status
	// Acquire takes wait, and then gives refusal.
	wait    time.Duration
	refusal error
	// Exec takes work, and then gives failure.
	work    time.Duration
	failure error
	// deaf makes Exec miss a cancellation, as a program that was just ending does.
	deaf bool

	held, runs atomic.Int32
	spec       tiers.Spec
	program    *tiers.Program
}

func (f *fakeRung) Name() api.Tier       { return f.name }
func (f *fakeRung) Status() tiers.Status { return f.status }
func (f *fakeRung) Close() error         { return nil }
func (f *fakeRung) Info() tiers.Info     { return tiers.Info{Warm: true, Runtime: "on " + string(f.name)} }
func (f *fakeRung) Release()             { f.held.Add(-1) }

func (f *fakeRung) Acquire(ctx context.Context, spec tiers.Spec) (tiers.Sandbox, error) {
	switch patience := spec.Limits.QueueTimeout(); {
	case !pause(ctx, min(f.wait, patience)):
		return nil, ctx.Err()
	case f.wait > patience:
		return nil, api.Errorf(api.CodeOverloaded, "%s is full", f.name)
	case f.refusal != nil:
		return nil, f.refusal
	}
	f.spec = spec
	f.held.Add(1)
	return f, nil
}

func (f *fakeRung) Exec(ctx context.Context, program *tiers.Program, sink tiers.Sink) (*tiers.Outcome, error) {
	f.runs.Add(1)
	f.program = program
	if err := sink.Stdout([]byte(f.name)); err != nil {
		return nil, err
	}
	if f.deaf {
		ctx = context.WithoutCancel(ctx)
	}
	outcome := &tiers.Outcome{Status: api.StatusOK, CPU: time.Millisecond}
	switch timeout := f.spec.Limits.Timeout(); {
	case !pause(ctx, min(f.work, timeout)):
		outcome.Kill(api.StatusCancelled)
	case f.work > timeout:
		outcome.Kill(api.StatusTimeout)
	case f.failure != nil:
		return nil, f.failure
	}
	return outcome, nil
}

// pause reports whether d passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(d):
		}
	}
	return ctx.Err() == nil
}

func (f *fakeRung) missing(lacking bool) {
	f.status = tiers.Status{Lacking: lacking, TierStatus: api.TierStatus{Reason: "no " + string(f.name) + " here"}}
}

// rig is a dispatcher over three available rungs, and a model's request under a single tenant.
type rig struct {
	*Dispatcher
	Request
	t                     testing.TB
	wasm, gvisor, microvm *fakeRung
}

func newRig(t testing.TB) *rig {
	ready := tiers.Status{TierStatus: api.TierStatus{Available: true}}
	r := &rig{
		t:       t,
		wasm:    &fakeRung{name: api.Wasm, status: ready},
		gvisor:  &fakeRung{name: api.GVisor, status: ready},
		microvm: &fakeRung{name: api.MicroVM, status: ready},
		Request: Request{ID: "run_1", Body: &api.RunRequest{Code: "1"}, Caller: &tenants.Caller{
			Tenant: api.Tenant{Name: "acme", Tenancy: api.TenancySingle, Wasm: true}, Key: api.Key{ID: "key_1"},
		}},
	}
	// Off synctest's clock, a stalled machine mustn't make a run climb.
	r.Dispatcher = New(Options{Node: "n1", Tiers: []tiers.Tier{r.microvm, r.wasm, r.gvisor}, WasmBudget: time.Hour})
	t.Cleanup(func() {
		for _, f := range []*fakeRung{r.wasm, r.gvisor, r.microvm} {
			if n := f.held.Load(); n != 0 {
				t.Errorf("%d sandboxes of %s are still held", n, f.name)
			}
		}
	})
	return r
}

// runsOn checks that the reply is tier's alone, and that its reasons hold each text.
func (r *rig) runsOn(tier api.Tier, texts ...string) *api.RunReply {
	r.t.Helper()
	reply, err := r.Run(r.t.Context(), r.Request)
	if err != nil || reply.Tier != tier || reply.Stdout != string(tier) || reply.Route.Runtime != "on "+string(tier) {
		r.t.Fatalf("want a run on %s, got %+v, %v", tier, reply, err)
	}
	r.mentions(strings.Join(reply.Route.Reasons, "\n"), texts...)
	return reply
}

func (r *rig) refuses(code api.Code, texts ...string) {
	r.t.Helper()
	reply, err := r.Run(r.t.Context(), r.Request)
	if err == nil || api.CodeOf(err) != code {
		r.t.Fatalf("want %q, got %+v, %v", code, reply, err)
	}
	r.mentions(err.Error(), texts...)
}

func (r *rig) explains(tier api.Tier, texts ...string) api.Route {
	r.t.Helper()
	e, err := r.Explain(r.Request)
	if err != nil || e.Tier != tier {
		r.t.Fatalf("want %q explained, got %+v, %v", tier, e, err)
	}
	r.mentions(strings.Join(e.Route.Reasons, "\n"), texts...)
	return e.Route
}

func (r *rig) mentions(got string, texts ...string) {
	r.t.Helper()
	for _, text := range texts {
		if !strings.Contains(got, text) {
			r.t.Errorf("%q is missing from:\n%s", text, got)
		}
	}
}

func equal[T comparable](r *rig, got, want T) {
	r.t.Helper()
	if got != want {
		r.t.Errorf("got %+v, want %+v", got, want)
	}
}
