package gateway

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/dispatch"
	"github.com/rung/rung/gvisor/gvisortest"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/tiers/tiertest"
	"github.com/rung/rung/wasm"
	"github.com/rung/rung/wasm/wasmtest"
)

func TestMain(m *testing.M) {
	wasm.ServeIfWorker()
	os.Exit(m.Run())
}

func serveRungs(t *testing.T, budget time.Duration, rungs ...tiers.Tier) *rig {
	return assemble(t, 0, dispatch.Options{Tiers: rungs, WasmBudget: budget}).listen()
}

// in returns a rig that reports to a subtest.
func (r *rig) in(t *testing.T) *rig {
	return &rig{Server: r.Server, t: t, key: r.key, addr: r.addr, client: r.client}
}

func bodyOf(request api.RunRequest) string {
	return string(must(json.Marshal(tiertest.Patient(request))))
}

func TestWithOnlyWasm(t *testing.T) {
	rung := wasmtest.New(t)
	r := serveRungs(t, 0, rung)
	for _, c := range tiertest.Cases() {
		t.Run(c.Name, func(t *testing.T) {
			got := r.in(t).run(bodyOf(c.Request))
			if c.Linux && got.status != 200 {
				got.refused(503, api.CodeTierUnavailable, "needs")
				return
			}
			c.Check(t, decoded[*api.RunReply](got, 200))
		})
	}
	t.Run("a need is named to the caller, and not in the log", func(t *testing.T) {
		r.in(t).run(bodyOf(api.RunRequest{Code: "open('/etc/hush')"})).refused(503, api.CodeTierUnavailable, "/etc/hush")
		if log := r.logged.String(); strings.Contains(log, "hush") || !strings.Contains(log, "tier_unavailable") {
			t.Errorf("logged %s", log)
		}
	})
	t.Run("a disconnect ends an endless loop", func(t *testing.T) {
		// Only the disconnect can end it within the test's patience.
		endless := api.RunRequest{Code: "while True: pass", Limits: api.Limits{TimeoutMS: api.DefaultCeilings().TimeoutMS}}
		eventually(t, func() bool { return rung.Status().Busy == 0 })
		l := r.in(t).dial().send(post(r.key, bodyOf(endless)))
		eventually(t, func() bool { return rung.Status().Busy == 1 })
		l.Close()
		eventually(t, func() bool { return rung.Status().Busy == 0 })
	})
}

func TestWithWasmAndGVisor(t *testing.T) {
	rungs := []tiers.Tier{wasmtest.New(t), gvisortest.New(t)}
	r := serveRungs(t, 0, rungs...)
	for _, c := range tiertest.Cases() {
		t.Run(c.Name, func(t *testing.T) { c.Check(t, decoded[*api.RunReply](r.in(t).run(bodyOf(c.Request)), 200)) })
	}

	t.Run("a need climbs, and its repeat goes straight up", func(t *testing.T) {
		// With this budget, only the need can make it climb.
		r := serveRungs(t, time.Hour, rungs...)
		body := bodyOf(api.RunRequest{Code: "print('once', flush=True)\n_ = __import__('sub' + 'process').run(['uname'])"})
		for _, from := range []api.Tier{api.Wasm, ""} {
			got := r.run(body)
			run := decoded[api.RunReply](got, 200)
			if run.Stdout != "once\nLinux\n" || run.Stderr != "" || run.Route.ClimbedFrom != from || got.header.Get(api.HeaderTier) != "gvisor" {
				t.Errorf("got %+v, want it to have climbed from %q", run, from)
			}
			if reasons := strings.Join(run.Route.Reasons, "\n"); !strings.Contains(reasons, "subprocess") {
				t.Errorf("the reasons name no need: %s", reasons)
			}
		}
	})
	t.Run("a run over budget climbs", func(t *testing.T) {
		// Only the Wasm engines are built with Clang, so only there does this never end.
		body := bodyOf(api.RunRequest{Code: "import sys, time\nprint('once')\nwhile 'Clang' in sys.version: time.sleep(0.1)"})
		run := decoded[api.RunReply](r.in(t).run(body), 200)
		if run.Stdout != "once\n" || run.Route.ClimbedFrom != api.Wasm || !strings.Contains(strings.Join(run.Route.Reasons, "\n"), "budget") {
			t.Errorf("got %+v", run)
		}
	})
}
