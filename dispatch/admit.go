package dispatch

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rung/rung/api"
	"github.com/rung/rung/classifier"
	"github.com/rung/rung/cluster"
	"github.com/rung/rung/internal/pkgspec"
	"github.com/rung/rung/tenants"
	"github.com/rung/rung/tiers"
)

// admit validates and classifies a request, and works out which rungs could run it.
func (r *run) admit(req Request) (err error) {
	caller := req.Caller
	if r.pin, err = parsePin(req.Pin); err != nil {
		return err
	}
	if err := check(req.Body, caller.Ceilings()); err != nil {
		return err
	}
	r.body = withDefaults(*req.Body, caller)
	if err := r.checkLanguage(r.body.Language, r.body.Image); err != nil {
		return err
	}
	if r.program, err = programOf(&r.body); err != nil {
		return err
	}
	return r.classify(req)
}

// classify takes r.body and r.pin as valid.
func (r *run) classify(req Request) (err error) {
	caller := req.Caller
	if r.route, err = classifier.Assess(&caller.Tenant, &caller.Key, &r.body); err != nil {
		return err
	}
	r.route.Node, r.rungs = r.node, r.route.Allowed
	r.terms = terms{pinned: r.pin != "", zone: r.ladder.zoneFor(r.route.Reach)}
	if r.terms.zone != "" {
		r.because("zoning is on: reach is " + string(r.route.Reach) + ", so the run goes to a " + string(r.terms.zone) + " node")
	}
	r.handoff = cluster.Handoff{ID: req.ID, KeyID: caller.Key.ID, Pin: req.Pin, Body: req.Body, Stream: req.Emit != nil}
	r.tenant = caller.Tenant.Name
	if r.pin != "" {
		if r.override, err = classifier.Pin(&caller.Tenant, &caller.Key, &r.route, r.pin); err != nil {
			return err
		}
		r.rungs, r.why = []api.Tier{r.pin}, "pinned by "+api.HeaderTier
		if r.override {
			r.why += ", against the score, under the key's scope override"
		}
	}
	needs := classifier.Predict(&r.body)
	r.spec = tiers.Spec{
		Tenant: caller.Owner(), Language: r.body.Language, Image: r.body.Image, Imports: needs.Imports, Limits: r.body.Limits,
	}
	if needs.WasmOnly {
		if err := r.keepToWasm(); err != nil {
			return err
		}
	}
	if needs.Linux == "" {
		return nil
	}
	if err := r.leaveWasm(needs.Linux); err != nil {
		return err
	}
	return r.admitSupplies(caller)
}

// admitSupplies refuses what can't be supplied before a sandbox is taken. A node
// without the secrets key leaves the secrets to the one that it hands the run to.
func (r *run) admitSupplies(caller *tenants.Caller) (err error) {
	if r.supplies, err = suppliesOf(caller, &r.body); err != nil || r.supplies == nil {
		return err
	}
	list, err := r.packages.admit(r.body.Packages, pkgspec.For(r.body.Language))
	if err != nil {
		return err
	} else if len(list) > 0 {
		r.order = orderOf(r.handoff.ID, caller, r.body.Image, list, &r.route, r.override)
		r.handoff.Preparing = r.packages.Cache.Options().Timeout
	}
	r.secrets = r.supplies.secrets()
	if r.terms.secrets = len(r.secrets) > 0; r.ladder.offer.Secrets {
		return r.checkSecrets(caller, r.supplies.Stored, r.supplies.Sealed)
	}
	return nil
}

func parsePin(header string) (api.Tier, error) {
	pin := api.Tier(strings.ToLower(strings.TrimSpace(header)))
	if pin != "" && !slices.Contains(api.Ladder(), pin) {
		return "", invalid(api.HeaderTier, "%.80q isn't a tier; use one of %q, or leave the header out", header, api.Ladder())
	}
	return pin, nil
}

// keepToWasm rules out the rungs that don't run modules.
func (r *run) keepToWasm() error {
	const only = "a WASI module runs only on the wasm rung, "
	switch {
	case r.route.Allowed[0] != api.Wasm:
		return api.Errorf(api.CodeTierUnsuitable, only+"which this request may not use (%s)", strings.Join(r.route.Reasons, "; "))
	case r.rungs[0] != api.Wasm:
		return api.Errorf(api.CodeTierUnsuitable, only+"and the request pins %s; leave out %s", r.pin, api.HeaderTier)
	}
	r.rungs, r.why = r.rungs[:1], cmp.Or(r.why, "only wasm runs a WASI module")
	return nil
}

// leaveWasm rules Wasm out, for a need that was predicted or has shown itself.
func (r *run) leaveWasm(need string) error {
	r.need = need
	switch {
	case r.rungs[0] != api.Wasm:
		return nil
	case r.body.Language == api.WASIModule:
		return api.Errorf(api.CodeTierUnsuitable, "the module needs %s, which the wasm rung lacks, and no other rung runs modules; do without it", need)
	case r.pin != "":
		return api.Errorf(api.CodeTierUnsuitable, "the program needs %s, which the pinned wasm rung lacks; leave out %s, or pin a higher rung", need, api.HeaderTier)
	}
	r.rungs, r.why = r.rungs[1:], "the program needs "+need+", which Wasm lacks"
	return nil
}

// first finds the lowest of the rungs that is available.
func (r *run) first(rungs []api.Tier) (step, bool) {
	for _, name := range rungs {
		if s, ok := r.ladder.step(name, r.terms); ok {
			return s, true
		}
	}
	return step{}, false
}

func (r *run) unavailable() *api.Error {
	cause := "no allowed rung is available"
	if r.pin != "" {
		cause = "the pinned rung isn't available"
	} else if r.need != "" {
		cause = "the program needs " + r.need + ", and no allowed rung that offers that is available"
	}
	return api.Errorf(api.CodeTierUnavailable, "%s (the risk score is %d). %s", cause, r.route.Score, r.ladder.whyNot(r.rungs, r.terms))
}

// settle writes the choice of a rung and a node into the route.
func (r *run) settle(s *seat) {
	r.tier, r.route.StandIn = s.name, s.standIn
	r.because(string(r.tier) + " is chosen: " + cmp.Or(r.why, "it is the lowest allowed rung that is available"))
	switch s.standIn {
	case api.StandInGVisor:
		r.because("gvisor stands in for microvm: no node has microVMs, and the operator set RUNG_GVISOR_FOR_MICROVM")
	case api.StandInEmulated:
		r.because("the VM is emulated, which is no security boundary: the operator set RUNG_ALLOW_EMULATED_VM")
	}
	if s.peer == nil {
		return
	}
	why := "doesn't offer that rung"
	if s.local != nil {
		why = "had no such sandbox ready"
	} else if !r.terms.allow(r.ladder.zone) {
		why = "is " + string(r.ladder.zone)
	} else if !r.terms.metBy(r.ladder.offer) {
		why = "lacks the secrets key"
	}
	r.route.Node = s.peer.Name()
	r.because("node " + r.route.Node + " runs it: node " + r.node + ", which took the request, " + why)
}

func (r *run) because(reason string) { r.route.Reasons = append(r.route.Reasons, reason) }
