package dispatch

import (
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/rung/rung/api"
)

// emptyModule is the smallest WebAssembly module, in base64.
const emptyModule = "AGFzbQEAAAA="

func scenarios(t *testing.T, all map[string]func(*rig)) {
	for name, scenario := range all {
		t.Run(name, func(t *testing.T) { scenario(newRig(t)) })
	}
}

func TestChoiceOfRung(t *testing.T) {
	scenarios(t, map[string]func(*rig){
		"a pure function runs on Wasm, under multi too": func(r *rig) {
			r.Caller.Tenant.Tenancy = api.TenancyMulti
			r.explains(api.Wasm)
			equal(r, r.wasm.runs.Load(), 0)
			reply := r.runsOn(api.Wasm, "lowest allowed")
			equal(r, [...]any{reply.ID, reply.Route.Node, reply.Route.Score, reply.Route.Warm}, [...]any{"run_1", "n1", 60, true})
			equal(r, r.wasm.spec.Tenant, r.Caller.Owner())
		},
		"a sure import goes straight up": func(r *rig) {
			r.Body.Code = "import pandas"
			equal(r, r.runsOn(api.GVisor, "the module pandas").Route.ClimbedFrom, "")
			equal(r, r.gvisor.spec.Imports[0], "pandas")
			r.Body.Risk.Tenancy = api.TenancyMulti
			r.runsOn(api.MicroVM)
			equal(r, r.wasm.runs.Load(), 0)
		},
		"a tenant without Wasm": func(r *rig) {
			r.Caller.Tenant.Wasm = false
			r.runsOn(api.GVisor, "turned off")
		},
		"a missing rung is passed over, upwards": func(r *rig) {
			r.wasm.missing(false)
			r.gvisor.refusal = api.Errorf(api.CodeTierUnavailable, "runsc broke")
			r.runsOn(api.MicroVM)
			r.microvm.missing(true)
			r.refuses(api.CodeTierUnavailable, "runsc broke")
		},
		"a full rung is not": func(r *rig) {
			r.wasm.refusal = api.Errorf(api.CodeOverloaded, "full")
			r.refuses(api.CodeOverloaded)
		},
		"a rung's fault isn't run again": func(r *rig) {
			r.wasm.failure = errors.New("worker died")
			r.refuses("", "the wasm rung: worker died")
		},
		"a predicted need with no rung for it": func(r *rig) {
			r.Body.Code = "import numpy"
			r.gvisor.missing(false)
			delete(r.ladder.rungs, api.MicroVM)
			r.refuses(api.CodeTierUnavailable, "the module numpy", "no gvisor here", "RUNG_TIERS")
			r.explains("", "no gvisor here")
		},
		"a module stays on Wasm": func(r *rig) {
			r.Body.Language, r.Body.Code = "wasm", emptyModule
			r.Caller.Key.Defaults.Image = "other"
			r.runsOn(api.Wasm)
			equal(r, string(r.wasm.program.Code), "\x00asm\x01\x00\x00\x00")
			r.Pin = "gvisor"
			r.refuses(api.CodeTierUnsuitable, "only on the wasm rung")
			r.Pin, r.Body.Risk.Reach = "", api.ReachPrivate
			r.refuses(api.CodeTierUnsuitable, "reach is private")
			r.Body.Risk.Reach = ""
			r.wasm.missing(false)
			r.refuses(api.CodeTierUnavailable, "no wasm here")
		},
	})
}

func TestPins(t *testing.T) {
	scenarios(t, map[string]func(*rig){
		"each allowed rung": func(r *rig) {
			for _, tier := range api.Ladder() {
				r.Pin = " " + strings.ToUpper(string(tier))
				r.runsOn(tier, "pinned")
			}
		},
		"unknown": func(r *rig) {
			r.Pin = "docker"
			r.refuses(api.CodeInvalidRequest, "X-Rung-Tier")
		},
		"missing": func(r *rig) {
			r.Pin = "gvisor"
			r.gvisor.missing(true)
			r.refuses(api.CodeTierUnavailable, "pinned", "no gvisor here")
		},
		"unsuitable": func(r *rig) {
			r.Pin, r.Body.Language = "wasm", "sh"
			r.refuses(api.CodeTierUnsuitable, "the language bash")
		},
		"the override opens gVisor, and never Wasm": func(r *rig) {
			r.Pin, r.Body.Risk.Reach, r.ladder.gvisorForMicroVM = "gvisor", api.ReachSecrets, true
			r.refuses(api.CodeTierNotAllowed, "override")
			r.Caller.Key.Scopes = []string{api.ScopeOverride}
			r.runsOn(api.GVisor, "scope override")
			r.Pin = "wasm"
			r.refuses(api.CodeTierNotAllowed)
			r.Pin = ""
			r.runsOn(api.MicroVM)
		},
	})
}

func TestStandIns(t *testing.T) {
	// Each scenario starts where gVisor would stand in.
	from := func(scenario func(*rig)) func(*rig) {
		return func(r *rig) {
			r.Body.Risk.Reach, r.ladder.gvisorForMicroVM = api.ReachSecrets, true
			r.microvm.missing(true)
			scenario(r)
		}
	}
	scenarios(t, map[string]func(*rig){
		"where microVMs are lacking or not configured": from(func(r *rig) {
			equal(r, r.runsOn(api.GVisor, "stands in").Route.StandIn, api.StandInGVisor)
			delete(r.ladder.rungs, api.MicroVM)
			equal(r, r.explains(api.GVisor).StandIn, api.StandInGVisor)
			shown := r.Capacity().Nodes[0].Tiers
			equal(r, [...]any{len(shown), shown[api.MicroVM].Available, shown[api.MicroVM].StandIn}, [...]any{3, false, api.StandInGVisor})
		}),
		"not named where gVisor is allowed": from(func(r *rig) {
			r.Body.Risk.Reach = api.ReachPrivate
			equal(r, r.runsOn(api.GVisor).Route.StandIn, "")
		}),
		"not unless the operator says": from(func(r *rig) {
			r.ladder.gvisorForMicroVM = false
			r.refuses(api.CodeTierUnavailable, "no microvm here", "KVM", "RUNG_GVISOR_FOR_MICROVM=true", "RUNG_ALLOW_EMULATED_VM=true")
		}),
		"not while microVMs are being prepared": from(func(r *rig) {
			r.microvm.missing(false)
			r.refuses(api.CodeTierUnavailable, "no microvm here")
		}),
		"not because they are full or failing": from(func(r *rig) {
			r.microvm.status = r.wasm.status
			for _, code := range []api.Code{api.CodeOverloaded, api.CodeTierUnavailable} {
				r.microvm.refusal = api.Errorf(code, "no")
				r.refuses(code)
			}
		}),
		"not with a limit unenforced": from(func(r *rig) {
			r.gvisor.status.Unenforced = []string{"memory_mb"}
			r.refuses(api.CodeTierUnavailable, "memory_mb")
			equal(r, r.Capacity().Nodes[0].Tiers[api.MicroVM].StandIn, "")
		}),
		"not before gVisor is ready": from(func(r *rig) {
			r.gvisor.missing(false)
			r.refuses(api.CodeTierUnavailable, "no gvisor here")
		}),
		"not for a pinned microvm": from(func(r *rig) {
			r.Pin = "microvm"
			r.refuses(api.CodeTierUnavailable, "never stands in")
		}),
		"an emulated VM is named": from(func(r *rig) {
			r.microvm.status.TierStatus = api.TierStatus{Available: true, StandIn: api.StandInEmulated}
			equal(r, r.runsOn(api.MicroVM, "no security boundary").Route.StandIn, api.StandInEmulated)
		}),
	})
}

func TestWhatANodeCannotSupplyIsClassifiedAndRefused(t *testing.T) {
	for field, c := range map[string]struct {
		body api.RunRequest
		code api.Code
		text string
	}{
		"network":        {api.RunRequest{Network: &api.Network{Allow: []string{"example.com"}}}, api.CodeTierUnsuitable, "can't be given"},
		"secrets":        {api.RunRequest{Secrets: []string{"A"}}, api.CodeTierUnavailable, "RUNG_SECRETS_KEY"},
		"sealed_secrets": {api.RunRequest{SealedSecrets: map[string]string{"A": "token"}}, api.CodeTierUnavailable, "RUNG_SECRETS_KEY"},
		"packages":       {api.RunRequest{Packages: []string{"rich"}}, api.CodeForbidden, "turned them off"},
	} {
		r := newRig(t)
		r.Body, r.Caller.Tenant.Egress.Allow, r.Caller.Key.Author = &c.body, []string{"example.com"}, api.AuthorTrusted
		r.Body.Code = "1"
		r.refuses(api.CodeForbidden, field)
		r.Caller.Key.Scopes = []string{"network", "packages", "secret:A"}
		r.refuses(c.code, c.text)
		equal(r, r.gvisor.runs.Load(), 0)
	}
}

func TestOnlyExceptionsAreLoggedAtInfo(t *testing.T) {
	r := newRig(t)
	var log strings.Builder
	var level slog.LevelVar
	r.log = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: &level}))
	logs := func(lines int, texts ...string) {
		t.Helper()
		equal(r, strings.Count(log.String(), "\n"), lines)
		r.mentions(log.String(), texts...)
		log.Reset()
	}
	r.Body.User = "ann\nlevel=ERROR"
	r.runsOn(api.Wasm)
	logs(0)

	r.Body.Risk.Reach, r.ladder.gvisorForMicroVM = api.ReachSecrets, true
	r.microvm.missing(true)
	r.runsOn(api.GVisor)
	logs(1, "level=INFO", "id=run_1", "tenant=acme", "key=key_1", "score=70", "stand_in=gvisor", "outcome=ok")

	r.Pin, r.Caller.Key.Scopes, r.gvisor.failure = "gvisor", []string{api.ScopeOverride}, errors.New("broke")
	r.refuses("")
	logs(1, "level=INFO", "override=true", "outcome=internal")

	level.Set(slog.LevelDebug)
	r.Pin = "wasm"
	r.refuses(api.CodeTierNotAllowed)
	logs(1, "level=DEBUG", "outcome=tier_not_allowed")
}

// BenchmarkOverhead is what authentication and dispatch add to a Wasm run.
func BenchmarkOverhead(b *testing.B) {
	r := newRig(b)
	registry, key := r.register()
	r.Body.Code = "import json, math\n\ndef f(n):\n    return math.sqrt(n)\n\nprint(json.dumps([f(i) for i in range(9)]))"
	r.budget = DefaultWasmBudget
	b.ReportAllocs()
	for b.Loop() {
		r.Caller, _ = registry.Authenticate(key.Key)
		if _, err := r.Run(b.Context(), r.Request); err != nil {
			b.Fatal(err)
		}
	}
}
