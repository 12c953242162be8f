package dispatch

import (
	"errors"
	"slices"
	"strings"

	"github.com/rung/rung/api"
	"github.com/rung/rung/classifier"
	"github.com/rung/rung/internal/pkgspec"
	"github.com/rung/rung/session"
	"github.com/rung/rung/tenants"
	"github.com/rung/rung/tiers"
)

// visit is one call to a session of this node.
type visit struct {
	*Dispatcher
	*errand
	caller *tenants.Caller
	held   *session.Session
	record session.Record
	grant  *grant
	// override is true if only the key's scope of that name lets the call through.
	override bool
}

// enter checks what every call needs: that the session is the caller's, and is
// open to its key. The tenant's policy plays no part, so that a change to it
// keeps no one from fetching a session's files and ending it.
func (d *Dispatcher) enter(caller *tenants.Caller, e *errand) (v *visit, err error) {
	held, ok := d.find(e.Session)
	if !ok {
		return nil, noSession(e.Session)
	}
	v = &visit{Dispatcher: d, errand: e, caller: caller, held: held, record: held.Record()}
	mustName := e.Op == opRun || e.Op == opExplain
	if user := v.record.User; v.record.Owner != caller.Owner() || user != "" && user != e.User && (e.User != "" || mustName) {
		return nil, noSession(e.Session)
	}
	if v.grant, err = grantOf(&v.record); err != nil {
		return nil, err
	}
	if err := classifier.Covers(&caller.Key, &v.record.Session, v.grant.Private); err != nil {
		return nil, err
	}
	route, err := classifier.Reassess(&api.Tenant{Tenancy: v.record.Route.Tenancy}, &caller.Key, &v.record.Route, &api.RunRequest{})
	if err != nil {
		return nil, err
	}
	return v, v.holds(&route)
}

func (d *Dispatcher) find(id string) (*session.Session, bool) {
	if d.sessions == nil {
		return nil, false
	}
	return d.sessions.Get(id)
}

// mayWork checks a call that sets code going or brings data, against policy as it is now.
func (v *visit) mayWork() error {
	made := &v.record.Session
	asked := &api.RunRequest{Network: made.Network, Secrets: made.Secrets, Packages: made.Packages}
	switch v.Op {
	case opRun, opExplain:
		asked.Risk, asked.Files = v.Body.Risk, v.Body.Files
	case opUpload:
		asked.Files = []api.InputFile{{}}
	}
	route, err := classifier.Reassess(&v.caller.Tenant, &v.caller.Key, &made.Route, asked)
	if err == nil {
		err = v.checkSecrets(v.caller, v.grant.Stored, nil)
	}
	if err == nil {
		_, err = v.packages.admit(made.Packages, pkgspec.Pip)
	}
	if refusal, ok := errors.AsType[*api.Error](err); ok {
		return outdated("%s", refusal.Message)
	}
	for _, check := range [...]error{err, v.holds(&route), v.checkPin(), v.checkZone(route.Reach), v.checkStandIn(), v.checkCeilings()} {
		if check != nil {
			return check
		}
	}
	return nil
}

// outdated refuses work in a session that was given what policy no longer grants.
func outdated(format string, args ...any) error {
	return api.Errorf(api.CodeForbidden,
		"the session has something that it would no longer be given, so it takes no more work, though its files can be read; make another. "+format, args...)
}

// holds checks that the session's rung is one for a call's risk.
func (v *visit) holds(route *api.Route) error {
	switch {
	case slices.Contains(route.Allowed, v.record.Tier) || v.record.Route.StandIn == api.StandInGVisor:
		return nil
	case v.grant.Override && slices.Contains(v.caller.Key.Scopes, api.ScopeOverride):
		v.override = true
		return nil
	}
	return api.Errorf(api.CodeTierNotAllowed,
		"the session was made on %s with a risk score of %d, and this call scores %d, which that rung doesn't hold (%s); make a session that states this risk from the start",
		v.record.Tier, v.record.Route.Score, route.Score, strings.Join(route.Reasons[:min(len(route.Reasons), factors)], "; "))
}

// factors is how many of a route's first reasons explain its score.
const factors = 3

func (v *visit) checkPin() error {
	pin, err := parsePin(v.Pin)
	if err == nil && pin != "" && pin != v.record.Tier {
		return api.Errorf(api.CodeTierNotAllowed,
			"the session is on %s for good, and the request pins %s; leave out %s, or make a session with that pin", v.record.Tier, pin, api.HeaderTier)
	}
	return err
}

func (v *visit) checkZone(reach api.Reach) error {
	if zone := v.ladder.zoneFor(reach); zone != "" && zone != v.ladder.zone {
		return api.Errorf(api.CodeTierNotAllowed,
			"zoning is on, and a call whose reach is %s belongs on a %s node, but the session is on node %s, which is %s; make a session with risk.reach %[1]s",
			reach, zone, v.node, v.ladder.zone)
	}
	return nil
}

// checkStandIn refuses a session that has a stand-in for a microVM, where a new one wouldn't or where its route doesn't show it.
func (v *visit) checkStandIn() error {
	l, standIn, why := v.ladder, v.record.Route.StandIn, ""
	emulated := v.record.Tier == api.MicroVM && l.status(api.MicroVM).StandIn == api.StandInEmulated
	switch {
	case emulated && standIn == "":
		why = "this node's VMs are only emulated now"
	case !emulated && standIn != api.StandInGVisor:
		return nil
	case l.anyMicroVMs(func(status tiers.Status) bool { return status.Available && status.StandIn == "" }):
		why = "nothing stands in while a node offers real ones"
	case l.realMicroVMs():
		return api.Errorf(api.CodeTierUnavailable,
			"the session has a stand-in for a microVM, which can't serve while a node's microVMs are starting, stopping or broken; try again shortly, and see `rung capacity`")
	case !emulated && !l.gvisorForMicroVM:
		why = "RUNG_GVISOR_FOR_MICROVM is no longer set"
	case !emulated && len(l.status(api.GVisor).Unenforced) > 0:
		why = "gVisor can't stand in while it can't enforce every limit"
	default:
		return nil
	}
	return api.Errorf(api.CodeTierNotAllowed, "the session needs a microVM, and %s; read its files, and make another", why)
}

func (v *visit) checkCeilings() error {
	has, most := v.record.Limits, v.caller.Ceilings()
	for _, l := range [...]struct {
		name      string
		has, most float64
	}{
		{"memory_mb", float64(has.MemoryMB), float64(most.MemoryMB)}, {"cpus", has.CPUs, most.CPUs},
		{"processes", float64(has.Processes), float64(most.Processes)}, {"workspace_mb", float64(has.WorkspaceMB), float64(most.WorkspaceMB)},
	} {
		if l.has > l.most {
			return outdated("limits.%s: %.7g is above the tenant's ceiling of %.7g", l.name, l.has, l.most)
		}
	}
	return nil
}

// list gives this node's sessions that are open to a caller, or all for a nil one.
func (d *Dispatcher) list(caller *tenants.Caller, user string) *api.SessionList {
	list := &api.SessionList{Sessions: []api.Session{}}
	switch {
	case d.sessions == nil:
	case caller == nil:
		list.Sessions = append(list.Sessions, d.sessions.List("")...)
	default:
		for _, s := range d.sessions.List(caller.Owner()) {
			if user != "" && user != s.User {
				continue
			}
			if _, err := d.enter(caller, &errand{Op: opGet, Session: s.ID}); err == nil {
				list.Sessions = append(list.Sessions, s)
			}
		}
	}
	return list
}
