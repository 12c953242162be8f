package dispatch

import (
	"context"
	"errors"
	"path/filepath"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/store"
	"github.com/rung/rung/tenants"
	"github.com/rung/rung/tiers"
)

const ms = time.Millisecond

// timed runs scenarios on a fake clock with the default budget, each after prepare.
func timed(t *testing.T, prepare func(*rig), all map[string]func(*rig)) {
	for name, scenario := range all {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t)
				r.budget = DefaultWasmBudget
				prepare(r)
				scenario(r)
			})
		})
	}
}

func TestClimbingForANeed(t *testing.T) {
	timed(t, func(r *rig) { r.wasm.failure = &tiers.NeedError{Need: "threads"} }, map[string]func(*rig){
		"the caller sees only the final run": func(r *rig) {
			r.wasm.wait, r.wasm.work, r.gvisor.wait, r.gvisor.work = 1*ms, 10*ms, 500*ms, 7*ms
			reply := r.runsOn(api.GVisor, "needs threads")
			equal(r, reply.Route.ClimbedFrom, api.Wasm)
			equal(r, reply.Usage, api.Usage{QueueMS: 501, RunMS: 7, CPUMS: 1})
		},
		"to the next rung that is allowed": func(r *rig) {
			r.Body.Risk.Tenancy = api.TenancyMulti
			r.runsOn(api.MicroVM)
		},
		"to a stand-in": func(r *rig) {
			r.Body.Risk.Tenancy, r.ladder.gvisorForMicroVM = api.TenancyMulti, true
			r.microvm.missing(true)
			equal(r, r.runsOn(api.GVisor).Route.StandIn, api.StandInGVisor)
		},
		"with no rung above, Wasm is tried each time": func(r *rig) {
			r.gvisor.missing(true)
			r.microvm.missing(true)
			r.refuses(api.CodeTierUnavailable, "needs threads", "no gvisor here", "no microvm here")
			r.wasm.failure = nil
			r.runsOn(api.Wasm)
		},
		"a full rung is queued for": func(r *rig) {
			r.gvisor.wait, r.gvisor.status.Queued = time.Hour, 1
			r.refuses(api.CodeOverloaded)
			r.refuses(api.CodeOverloaded)
			equal(r, r.wasm.runs.Load(), 1)
		},
		"never when pinned, or for a module": func(r *rig) {
			r.Pin = "wasm"
			r.refuses(api.CodeTierUnsuitable, "needs threads")
			r.Pin, r.Body.Language, r.Body.Code = "", "wasm", emptyModule
			r.refuses(api.CodeTierUnsuitable, "needs threads")
		},
		"only once": func(r *rig) {
			r.gvisor.failure = r.wasm.failure
			r.refuses(api.CodeTierUnsuitable, "gvisor rung lacks")
		},
		"while a sandbox is on its way": func(r *rig) {
			r.wasm.work, r.gvisor.wait = 250*ms, 100*ms
			r.runsOn(api.GVisor, "needs threads")
		},
		"when a sandbox has just come": func(r *rig) {
			r.wasm.work, r.wasm.deaf = 250*ms, true
			r.runsOn(api.GVisor, "needs threads")
		},
		"a repeat goes straight up, for a while": func(r *rig) {
			r.Body.Env = map[string]string{"A": "1", "B": "2", "C": "3"}
			r.runsOn(api.GVisor)
			r.explains(api.GVisor, "climbed before")
			equal(r, r.runsOn(api.GVisor, "climbed before, needing threads").Route.ClimbedFrom, "")
			equal(r, r.wasm.runs.Load(), 1)
			time.Sleep(climbLifetime)
			equal(r, r.runsOn(api.GVisor).Route.ClimbedFrom, api.Wasm)
		},
		"but not with other input, or for another tenant": func(r *rig) {
			for _, change := range []func(){
				func() {},
				func() { r.Body.Stdin = "x" },
				func() { r.Body.Args = []string{"x"} },
				func() { r.Body.Env = map[string]string{"X": ""} },
				func() { r.Body.Files = []api.InputFile{{Path: "x"}} },
				func() { r.Caller.Tenant.Name = "other" },
				func() { r.Caller.Tenant.CreatedAt = time.Now() },
			} {
				change()
				equal(r, r.runsOn(api.GVisor).Route.ClimbedFrom, api.Wasm)
			}
		},
	})
}

func TestClimbingOverBudget(t *testing.T) {
	stays := func(r *rig) {
		r.t.Helper()
		reply := r.runsOn(api.Wasm)
		equal(r, [...]any{reply.Status, reply.Route.ClimbedFrom, r.gvisor.runs.Load()}, [...]any{api.StatusOK, api.Tier(""), int32(0)})
	}
	timed(t, func(r *rig) { r.wasm.work, r.gvisor.work = time.Second, 900*ms }, map[string]func(*rig){
		"with its timeout afresh": func(r *rig) {
			r.Body.Limits.TimeoutMS, r.gvisor.wait = 950, 50*ms
			began := time.Now()
			reply := r.runsOn(api.GVisor, "budget of 200ms")
			equal(r, [...]any{reply.Status, reply.Route.ClimbedFrom, time.Since(began)}, [...]any{api.StatusOK, api.Wasm, 1150 * ms})
		},
		"not within it":            func(r *rig) { r.wasm.work = 199 * ms; stays(r) },
		"not when pinned":          func(r *rig) { r.Pin = "wasm"; stays(r) },
		"not for a module":         func(r *rig) { r.Body.Language, r.Body.Code = "wasm", emptyModule; stays(r) },
		"not to a missing rung":    func(r *rig) { r.gvisor.missing(true); r.microvm.missing(true); stays(r) },
		"not to a full rung":       func(r *rig) { r.gvisor.status.Queued = 1; stays(r) },
		"not to a failing rung":    func(r *rig) { r.gvisor.refusal = errors.New("broke"); stays(r) },
		"not if Wasm ends first":   func(r *rig) { r.gvisor.wait = 5 * time.Second; stays(r) },
		"not if both come at once": func(r *rig) { r.wasm.deaf = true; stays(r) },
		"staying, it meets its timeout": func(r *rig) {
			r.Body.Limits.TimeoutMS, r.gvisor.wait = 500, time.Hour
			reply := r.runsOn(api.Wasm)
			equal(r, [...]any{reply.Status, reply.Usage.RunMS}, [...]any{api.StatusTimeout, 500.0})
		},
		"a repeat goes straight up, unless there is no room": func(r *rig) {
			r.runsOn(api.GVisor)
			equal(r, r.runsOn(api.GVisor, "budget before").Route.ClimbedFrom, "")
			r.gvisor.runs.Store(0)
			r.gvisor.wait = time.Hour
			equal(r, r.runsOn(api.Wasm).Usage.QueueMS, 200)
			r.gvisor.wait, r.gvisor.status.Queued = 0, 1
			r.explains(api.Wasm)
			stays(r)
			r.gvisor.missing(false)
			r.microvm.missing(true)
			stays(r)
		},
		"a stall isn't held against the program": func(r *rig) {
			r.gvisor.work = ms
			r.runsOn(api.GVisor)
			r.wasm.work = ms
			r.runsOn(api.Wasm)
		},
	})
}

// register makes the rig's caller a real one.
func (r *rig) register() (*tenants.Registry, api.Key) {
	s, err := store.Open(filepath.Join(r.t.TempDir(), "rung.db"))
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() { s.Close() })
	registry, err := tenants.New(s)
	if err != nil {
		r.t.Fatal(err)
	}
	var key api.Key
	err = registry.Bootstrap(r.t.Context(), func(secret string) error { key.Key = secret; return nil })
	if err == nil {
		r.Caller, err = registry.Authenticate(key.Key)
	}
	if err != nil {
		r.t.Fatal(err)
	}
	key.ID = r.Caller.Key.ID
	return registry, key
}

func TestCancelling(t *testing.T) {
	leaveAfter := func(r *rig, d time.Duration) (*api.RunReply, error) {
		ctx, cancel := context.WithTimeout(r.t.Context(), d)
		defer cancel()
		return r.Run(ctx, r.Request)
	}
	timed(t, func(r *rig) { r.wasm.work, r.gvisor.wait = 20*time.Second, 5*time.Second }, map[string]func(*rig){
		"a caller who leaves mid-climb starts nothing more": func(r *rig) {
			reply, err := leaveAfter(r, time.Second)
			equal(r, [...]any{err, reply.Status, r.gvisor.runs.Load()}, [...]any{nil, api.StatusCancelled, int32(0)})
		},
		"a caller who leaves the queue": func(r *rig) {
			r.Pin = "gvisor"
			_, err := leaveAfter(r, time.Second)
			equal(r, errors.Is(err, context.DeadlineExceeded), true)
		},
		"revoking the key stops its run": func(r *rig) {
			registry, key := r.register()
			time.AfterFunc(time.Second, func() { equal(r, registry.RevokeKey(r.t.Context(), key.ID), nil) })
			equal(r, r.runsOn(api.Wasm, "revoked").Status, api.StatusCancelled)
			r.refuses(api.CodeUnauthorized)
		},
		"deleting the tenant empties its queue": func(r *rig) {
			registry, _ := r.register()
			time.AfterFunc(time.Second, func() { equal(r, registry.DeleteTenant(r.t.Context(), tenants.DefaultTenant), nil) })
			r.Pin = "gvisor"
			r.refuses(api.CodeUnauthorized, "revoked")
		},
	})
}

func TestTheMemoryIsBounded(t *testing.T) {
	m := newMemory()
	program := func(i int) *tiers.Program { return &tiers.Program{Code: []byte(strconv.Itoa(i))} }
	m.remember("quiet", program(0), "")
	for i := range maxClimbsPerTenant + 1 {
		m.remember("busy", program(i), "")
	}
	_, oldest := m.recall("busy", program(0))
	_, next := m.recall("busy", program(1))
	_, neighbour := m.recall("quiet", program(0))
	if oldest || !next || !neighbour {
		t.Error(oldest, next, neighbour)
	}
	for i := range maxClimbingTenants {
		m.remember(strconv.Itoa(i), program(0), "")
	}
	if n := len(m.tenants.values); n != maxClimbingTenants {
		t.Errorf("it holds %d tenants", n)
	}
}

func TestAGradedTimeoutIsNeverWasmsFault(t *testing.T) {
	timed(t, func(r *rig) { r.Graded, r.wasm.work, r.gvisor.status.Queued = true, time.Hour, 1 }, map[string]func(*rig){
		"a full rung is queued for": func(r *rig) {
			r.gvisor.wait = time.Second
			equal(r, r.runsOn(api.GVisor, "graded").Status, api.StatusOK)
		},
		"one that stays full is a refusal": func(r *rig) {
			r.gvisor.wait = time.Hour
			r.refuses(api.CodeOverloaded)
		},
		"with no rung above, it stands": func(r *rig) {
			r.gvisor.missing(true)
			r.microvm.missing(true)
			equal(r, r.runsOn(api.Wasm).Status, api.StatusTimeout)
		},
		"as it does when pinned": func(r *rig) {
			r.Pin = "wasm"
			equal(r, r.runsOn(api.Wasm).Status, api.StatusTimeout)
		},
	})
}
