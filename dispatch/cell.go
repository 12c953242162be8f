package dispatch

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/session"
	"github.com/rung/rung/tiers"
)

// cellErrand is a run in a session, as its node is to get it.
func cellErrand(what op, req Request) *errand {
	return &errand{
		Op: what, ID: req.ID, KeyID: req.Caller.Key.ID, Session: req.Body.Session, User: req.Body.User, Pin: req.Pin,
		Body: req.Body, Path: req.Dir,
	}
}

// inSession is the part of the node that takes a run with a session.
func (r *run) inSession(ctx context.Context, req Request) (*api.RunReply, error) {
	if err := checkLabel("session", req.Body.Session); err != nil {
		return nil, err
	}
	e := cellErrand(opRun, req)
	if e.Stream = r.relay != nil; e.Stream {
		e.note = func(n note) error {
			if n.Event != nil {
				r.relay.take(*n.Event)
			}
			return nil
		}
	}
	began := time.Now()
	got, err := r.deliver(ctx, req.Caller, e)
	if err != nil {
		return nil, err
	}
	r.pin, _ = parsePin(req.Pin) // The session's node has checked it.
	r.tier, r.override, r.secrets = got.Reply.Tier, got.Override, got.Session.Secrets
	r.body.Language, r.body.Image = api.CanonicalLanguage(req.Body.Language), got.Session.Image
	r.charge(r.tier, got.Reply, time.Since(began))
	return got.Reply, nil
}

// run is the part of the session's node. For opExplain it only checks.
func (v *visit) run(ctx context.Context) (result, error) {
	cell, err := v.cell()
	if err == nil {
		err = v.mayWork()
	}
	if err != nil {
		return result{}, err
	}
	made := v.record.Session
	made.Route.Reasons = slices.Clip(made.Route.Reasons)
	got := result{Session: &made, Override: v.override}
	if v.Op == opExplain {
		return got, nil
	}
	v.held.UsedBy(v.caller.Key.ID)

	var emit func(api.Event)
	if v.Stream {
		emit = func(e api.Event) { _ = v.note(note{Event: &e}) } // If the reader is gone, ctx ends.
		emit(api.Event{Kind: api.EventRoute, Route: &api.Explanation{Tier: made.Tier, Route: made.Route}})
	}
	collector := tiers.NewCollector(cell.Limits.OutputBytes)
	var ran *session.Result
	if err := collect(collector, emit, func(sink tiers.Sink) (err error) {
		ran, err = v.held.Run(ctx, cell, sink)
		return err
	}); err != nil {
		return result{}, err
	}
	reply := collector.Reply(ran.Outcome)
	reply.ID, reply.Session, reply.Tier, reply.Route = v.ID, made.ID, made.Tier, made.Route
	reply.Route.Runtime = cmp.Or(ran.Runtime, made.Route.Runtime)
	reply.Usage.QueueMS, reply.Usage.RunMS = milliseconds(ran.Queued), milliseconds(ran.Took)
	reply.StateLost, reply.StateNote, reply.Denied = ran.StateLost, ran.StateNote, v.gates.denials(made.ID)
	reply.Cell, got.Reply = ran.Cell, reply
	return got, nil
}

// cell validates the body. The key's defaults have no part in it: the session took them when it was made.
func (v *visit) cell() (cell tiers.Cell, err error) {
	ceilings := v.caller.Ceilings()
	if err := cmp.Or(check(v.Body, ceilings), v.checkFixed(), v.grant.checkEnv(v.Body.Env)); err != nil {
		return cell, err
	}
	body, limits := *v.Body, v.record.Limits
	if body.Language, cell.Interpreter, err = v.interpreter(); err != nil {
		return cell, err
	}
	limits.TimeoutMS = min(cmp.Or(body.Limits.TimeoutMS, limits.TimeoutMS), ceilings.TimeoutMS)
	limits.OutputBytes = min(cmp.Or(body.Limits.OutputBytes, limits.OutputBytes), ceilings.OutputBytes)
	limits.QueueTimeoutMS = min(cmp.Or(body.Limits.QueueTimeoutMS, limits.QueueTimeoutMS), ceilings.QueueTimeoutMS)
	body.Code, body.Limits = strings.TrimPrefix(body.Code, byteOrderMark), limits
	program, err := programOf(&body)
	if err != nil {
		return cell, err
	}
	cell.Program, cell.Limits = *program, limits
	if v.Path != "." {
		cell.Dir = v.Path
	}
	return cell, nil
}

// checkFixed refuses a value for what the session fixed, unless it is the same.
func (v *visit) checkFixed() error {
	body, made := v.Body, &v.record.Session
	same := func(a, b []string) bool { return slices.Equal(setOf(a), setOf(b)) }
	limits, field := body.Limits.Or(made.Limits), ""
	switch {
	case body.Network != nil && !same(body.Network.Allow, v.grant.Allow):
		field = "network"
	case body.Secrets != nil && !same(body.Secrets, v.grant.Stored) && !same(body.Secrets, made.Secrets):
		field = "secrets"
	case len(body.SealedSecrets) > 0 && !maps.Equal(body.SealedSecrets, v.grant.Sealed):
		field = "sealed_secrets"
	case body.Packages != nil && !samePackages(body.Packages, made.Packages):
		field = "packages"
	case body.Image != "" && body.Image != made.Image:
		field = "image"
	case limits.MemoryMB != made.Limits.MemoryMB:
		field = "limits.memory_mb"
	case limits.CPUs != made.Limits.CPUs:
		field = "limits.cpus"
	case limits.Processes != made.Limits.Processes:
		field = "limits.processes"
	case limits.WorkspaceMB != made.Limits.WorkspaceMB:
		field = "limits.workspace_mb"
	default:
		return nil
	}
	return invalid(field, "was fixed when the session was made, and this differs; leave it out, or set it in POST /sessions")
}

// interpreter names the one for the body's context and language.
func (v *visit) interpreter() (language, name string, _ error) {
	language = api.CanonicalLanguage(v.Body.Language)
	if language == api.WASIModule {
		return "", "", api.Errorf(api.CodeTierUnsuitable, "a WASI module runs only on the wasm rung, which keeps no sessions; leave out session")
	}
	if name = language; language == api.TypeScript {
		name = api.JavaScript
	}
	return language, name + ":" + v.Body.Context, cmp.Or(checkLabel("context", v.Body.Context), v.checkLanguage(language, v.record.Image))
}
