package dispatch

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tenants"
	"github.com/rung/rung/tiers"
)

// everyCall makes each call that names a session, the one that ends it last, and gives their errors by name.
func (s *site) everyCall(c Call) map[string]error {
	ctx, files, processes := s.t.Context(), s.Files(c), s.Processes(c)
	run := Request{ID: c.ID, Caller: c.Caller, Body: &api.RunRequest{Code: "1", Session: c.Session, User: c.User}}
	content, _, opened := files.Open(ctx, "a")
	if opened == nil {
		opened = content.Close()
	}
	return map[string]error{
		"run": only(s.Run(ctx, run)), "explain": only(s.Explain(run)), "get": only(s.Session(ctx, c)),
		"update": only(s.UpdateSession(ctx, c, api.Lifetimes{})), "interrupt": only(s.Interrupt(ctx, c)),
		"pause": only(s.Pause(ctx, c)), "resume": only(s.Resume(ctx, c)), "fork": only(s.Fork(ctx, c, 0)), "drop": s.DropContext(ctx, c, "", ""),
		"open": opened, "stat": only(files.Stat(ctx, "a")), "list": only(files.List(ctx, "", 1)), "mkdir": only(files.Mkdir(ctx, "a")),
		"write": only(files.Write(ctx, "a", strings.NewReader("a"), 1)), "move": only(files.Move(ctx, "a", "b")), "remove": files.Remove(ctx, "a"),
		"start": only(processes.Start(ctx, tiers.Command{Argv: []string{"true"}})), "processes": only(processes.List(ctx)),
		"follow": only(processes.Follow(ctx, 7, tiers.NewCollector(10))), "input": processes.Input(ctx, 7, nil, true), "signal": processes.Signal(ctx, 7, 9),
		"add context": s.AddContext(ctx, c, api.Context{Name: "a"}), "contexts": only(s.Contexts(ctx, c)), "remove context": s.RemoveContext(ctx, c, "a", ""),
		"end": s.EndSession(ctx, c),
	}
}

// resting are the calls that need no sandbox.
var resting = []string{"get", "update", "interrupt", "pause", "open", "stat", "list", "add context", "contexts", "end"}

func TestWhoMayUseASession(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, s, _ *site) {
		made := s.open(api.SessionRequest{User: "ann", Network: &api.Network{Allow: []string{"a.test", "db.internal"}}, Secrets: []string{"TOKEN"}})
		must(s.registry.CreateTenant(t.Context(), api.TenantRequest{Name: "rival"}))
		rival := must(s.registry.Authenticate(must(s.registry.CreateKey(t.Context(), "rival", api.KeyRequest{Scopes: s.Caller.Key.Scopes})).Key))
		with := func(author api.Author, scopes ...string) *tenants.Caller {
			return s.key(api.KeyRequest{Author: author, Scopes: scopes})
		}
		for _, c := range []struct {
			caller *tenants.Caller
			user   string
			code   api.Code
			text   string
		}{
			{rival, "ann", api.CodeNotFound, "no session"},
			{s.Caller, "bob", api.CodeNotFound, "no session"},
			{with(api.AuthorTrusted, "network", "private", "secret:OTHER"), "ann", api.CodeForbidden, "scope secret:TOKEN"},
			{with(api.AuthorTrusted, "network", "secret:*"), "ann", api.CodeForbidden, "scope private"},
			{with(api.AuthorTrusted, "private", "secret:*"), "ann", api.CodeForbidden, "scope network"},
			{with(api.AuthorModel, "network", "private", "secret:*", "override"), "ann", api.CodeTierNotAllowed, "score of 40, and this call scores 70"},
		} {
			call := Call{Caller: c.caller, Session: made.ID, User: c.user}
			for name, err := range s.everyCall(call) {
				if api.CodeOf(err) != c.code || !strings.Contains(err.Error(), c.text) {
					t.Errorf("%s: want %q with %q, got %v", name, c.code, c.text, err)
				}
			}
			equal(s.rig, len(must(s.Sessions(t.Context(), call)).Sessions), 0)
		}
		// Only a run has to name the user.
		call := Call{Caller: with(api.AuthorReviewed, "network", "private", "secret:TOKEN"), Session: made.ID}
		equal(s.rig, must(s.Sessions(t.Context(), call)).Sessions[0].ID, made.ID)
		for name, err := range s.everyCall(call) {
			if (name == "run" || name == "explain") != (err != nil) {
				t.Errorf("%s with no user: got %v", name, err)
			}
		}
		for name, err := range s.everyCall(call) {
			if api.CodeOf(err) != api.CodeNotFound {
				t.Errorf("%s after the end: got %v", name, err)
			}
		}
	})
}

func TestAChangeOfPolicyStopsWorkAndKeepsNoFilesBack(t *testing.T) {
	t.Parallel()
	networked := api.SessionRequest{Network: &api.Network{Allow: []string{"a.test"}}, Secrets: []string{"TOKEN"}}
	standIn := func(s *site) {
		s.microvm.missing(true)
		s.options.GVisorForMicroVM, s.Caller = true, s.key(api.KeyRequest{Scopes: s.Caller.Key.Scopes})
	}
	for text, c := range map[string]struct {
		code            api.Code
		prepare, change func(*site)
	}{
		`"a.test" isn't within`: {api.CodeForbidden, nil, func(s *site) { s.patch(api.TenantRequest{Egress: &api.Egress{}}) }},
		"TOKEN":                 {api.CodeForbidden, nil, func(s *site) { equal(s.rig, s.registry.DeleteSecret(t.Context(), "acme", "TOKEN"), nil) }},
		"memory_mb: 512 is above the tenant's ceiling of 256": {api.CodeForbidden, nil, func(s *site) {
			s.patch(api.TenantRequest{Limits: &api.Limits{MemoryMB: 256}})
		}},
		"tenancy is multi":          {api.CodeTierNotAllowed, nil, func(s *site) { s.patch(api.TenantRequest{Tenancy: api.TenancyMulti}) }},
		"belongs on a private node": {api.CodeTierNotAllowed, nil, func(s *site) { s.ladder.zoning = func() bool { return true } }},
		"no longer set":             {api.CodeTierNotAllowed, standIn, func(s *site) { s.options.GVisorForMicroVM = false; s.start(nil) }},
		"offers real ones":          {api.CodeTierNotAllowed, standIn, func(s *site) { s.microvm.status = s.gvisor.status }},
		"try again shortly":         {api.CodeTierUnavailable, standIn, func(s *site) { s.microvm.missing(false) }},
		"only emulated now": {api.CodeTierNotAllowed, func(s *site) { s.Pin = "microvm" }, func(s *site) {
			s.microvm.status.StandIn = api.StandInEmulated
		}},
	} {
		t.Run(text, func(t *testing.T) {
			s := newSite(t)
			if c.prepare != nil {
				c.prepare(s)
			}
			s.start(nil).open(networked)
			s.runs("1")
			must(s.Pause(t.Context(), s.on()))
			c.change(s)
			for name, err := range s.everyCall(s.on()) {
				if !slices.Contains(resting, name) {
					s.fails(err, c.code, text)
				} else if name == "open" || name == "stat" {
					s.fails(err, api.CodeNotFound, "list the folder") // The shelf answers, and a box would have any file.
				} else if err != nil {
					t.Errorf("%s: got %v", name, err)
				}
			}
		})
	}
}

func TestASessionTakesTheLowestLinuxRungAndKeepsItsRoute(t *testing.T) {
	t.Parallel()
	s := newSite(t).start(nil)
	create := func(pin string, r api.SessionRequest) error {
		return only(s.CreateSession(t.Context(), Call{Caller: s.Caller, Pin: pin}, &r))
	}
	risky := api.SessionRequest{Risk: api.Risk{Author: api.AuthorModel, Tenancy: api.TenancyMulti}}
	equal(s.rig, s.open(risky).Tier, api.MicroVM)
	s.fails(create("gvisor", risky), api.CodeTierNotAllowed, "the score is 60")
	s.fails(create("wasm", api.SessionRequest{}), api.CodeTierUnsuitable, "a session")
	s.fails(create("", api.SessionRequest{Image: "none"}), api.CodeInvalidRequest, "image")
	s.fails(create("", api.SessionRequest{Limits: api.Limits{CPUs: 99}}), api.CodeInvalidRequest, "limits.cpus")

	s.Caller = s.key(api.KeyRequest{Author: api.AuthorReviewed, Scopes: []string{"network"}, Defaults: api.Defaults{
		Network: &api.Network{Allow: []string{"b.test"}}, Limits: api.Limits{MemoryMB: 100},
	}})
	made := s.open(api.SessionRequest{Risk: api.Risk{Tenancy: api.TenancyMulti}})
	equal(s.rig, fmt.Sprint(made.Tier, made.Route.Score, made.Network.Allow, made.Limits.MemoryMB), "gvisor50 [b.test] 100")
	s.Body.Risk.Author = api.AuthorTrusted
	reply := s.runs("1")
	equal(s.rig, fmt.Sprint(reply.Session, reply.Tier, reply.Route), fmt.Sprint(made.ID, made.Tier, made.Route))
	equal(s.rig, s.explains(api.GVisor).Score, 50)

	s.fails(only(s.Files(s.on()).Write(t.Context(), "a", strings.NewReader(""), 0)), api.CodeTierNotAllowed, "brings files to shared hosts")
	s.Body.Files = []api.InputFile{{Path: "a"}}
	s.refuses(api.CodeTierNotAllowed, "this call scores 65")
	s.Body.Files, s.Body.Risk.Author = nil, api.AuthorModel
	s.refuses(api.CodeTierNotAllowed, "this call scores 70")
	s.Body.Risk.Author, s.Pin = "", "microvm"
	s.refuses(api.CodeTierNotAllowed, "is on gvisor for good")

	plain := s.Caller
	s.Caller, s.Pin = s.key(api.KeyRequest{Scopes: []string{"override"}}), "gvisor"
	s.open(risky)
	s.recorded(`"action":"session.create"`, `"override":true`, `"score":60`)
	s.Pin = ""
	s.runs("1")
	s.recorded(`"kind":"run"`, `"override":true`)
	s.Caller = plain
	s.refuses(api.CodeTierNotAllowed)
}

func TestWhatARunInASessionMaySet(t *testing.T) {
	t.Parallel()
	s := newSite(t).start(nil)
	s.Body.Context = "a"
	s.refuses(api.CodeInvalidRequest, "context: ")
	made := s.open(api.SessionRequest{Network: &api.Network{Allow: []string{"a.test", "b.test"}}, Secrets: []string{"TOKEN"}})
	for field, body := range map[string]api.RunRequest{
		"network": {Network: &api.Network{}}, "secrets": {Secrets: []string{}}, "sealed_secrets": {SealedSecrets: map[string]string{"A": "b"}},
		"packages": {Packages: []string{"rich"}}, "image": {Image: "other"}, "language": {Language: "cobol"},
		"limits.memory_mb": {Limits: api.Limits{MemoryMB: 64}}, "limits.cpus": {Limits: api.Limits{CPUs: 2}},
		"limits.processes": {Limits: api.Limits{Processes: 2}}, "limits.workspace_mb": {Limits: api.Limits{WorkspaceMB: 2}},
		"limits.timeout_ms": {Limits: api.Limits{TimeoutMS: 1 << 40}}, "env.TOKEN": {Env: map[string]string{"TOKEN": ""}},
		"context": {Context: strings.Repeat("a", maxLabelBytes+1)}, "files[0].path": {Files: []api.InputFile{{Path: "../a"}}},
	} {
		body.Code, body.Session, s.Body = "1", made.ID, &body
		s.refuses(api.CodeInvalidRequest, field+": ")
	}
	s.Body = &api.RunRequest{
		Session: made.ID, Network: &api.Network{Allow: []string{"b.test", "a.test"}}, Secrets: made.Secrets, Image: made.Image, Limits: made.Limits,
		Language: "TS", Context: "tab",
	}
	s.Body.Limits.TimeoutMS, s.Dir = 400_000, "/home/user/src/"
	equal(s.rig, s.runs("1").Stdout, "javascript:tab src 400000")
	s.Body, s.Dir = &api.RunRequest{Session: made.ID}, ""
	s.patch(api.TenantRequest{Limits: &api.Limits{TimeoutMS: 20_000}})
	equal(s.rig, s.runs("1").Stdout, "python:  20000")
	s.Body.Language = api.WASIModule
	s.refuses(api.CodeTierUnsuitable, "leave out session")

	start := func(c tiers.Command) error { return only(s.Processes(s.on()).Start(t.Context(), c)) }
	s.fails(start(tiers.Command{}), api.CodeInvalidRequest, "command: ")
	s.fails(start(tiers.Command{Argv: []string{"a"}, Env: map[string]string{"TOKEN": ""}}), api.CodeInvalidRequest, "env.TOKEN: ")
}

func TestASessionsPaths(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, s, _ *site) {
		s.open(api.SessionRequest{})
		files := s.Files(s.on())
		for given, want := range map[string]string{
			"": ".", "/workspace/": ".", "/home/user": ".", "/mnt/data/a//b/": "a/b", "./東 京%2F\n.csv": "東 京%2F\n.csv", "/tmp/a": "/tmp/a", "tmp/a": "tmp/a",
		} {
			equal(s.rig, must(files.Stat(t.Context(), given)).Path, want)
		}
		for _, bad := range []string{
			"..", "a/../b", "/tmp/../etc", "/", "/etc/passwd", "/workspace2", "/tmpfile", "a\x00", "a\xff", strings.Repeat("a", 256), strings.Repeat("a/", 65),
		} {
			s.fails(only(files.Stat(t.Context(), bad)), api.CodeInvalidRequest, "path: ")
			s.fails(only(files.Move(t.Context(), "a", bad)), api.CodeInvalidRequest, "path: ")
		}
	})
}

func TestSessionsCountAgainstQuotas(t *testing.T) {
	t.Parallel()
	s := newSite(t).start(nil)
	s.patch(api.TenantRequest{Quotas: &api.Quotas{Sessions: 3, RequestsPerMinute: 1000}})
	used := func() api.QuotaUse {
		return must(s.meter.Standing(t.Context(), []api.Tenant{s.Caller.Tenant})).Tenants[0].Used
	}
	s.open(api.SessionRequest{})
	call := s.on()
	call.RateLimit = new(api.RateLimit)
	s.fails(only(s.Fork(t.Context(), call, 3)), api.CodeQuotaExceeded, "3 sessions")
	equal(s.rig, [...]int64{used().Sessions, call.RateLimit.Limit}, [...]int64{1, 1000})
	forks := must(s.Fork(t.Context(), call, 2)).Sessions
	s.fails(only(s.CreateSession(t.Context(), call, nil)), api.CodeQuotaExceeded, "3 sessions")
	equal(s.rig, s.EndAnySession(t.Context(), forks[0].ID), nil)
	equal(s.rig, used().Sessions, 2)

	s.runs("1")
	record := s.sessions.List("")[0]
	held, _ := s.sessions.Get(record.ID)
	(&hooks{Dispatcher: s.Dispatcher}).Spent(new(held.Record()), 2e9)
	var runs, seconds float64
	for _, row := range must(s.meter.Usage(t.Context(), api.UsageQuery{})).Rows {
		runs, seconds = runs+float64(row.Runs), seconds+row.CPUSeconds
	}
	equal(s.rig, [...]float64{runs, seconds}, [...]float64{1, 3})

	// Stored sessions count after a restart, even beyond the quota.
	s.patch(api.TenantRequest{Quotas: &api.Quotas{Sessions: 1}})
	s.keepBooks()
	s.options.Meter = s.meter
	s.start(nil)
	equal(s.rig, used().Sessions, 2)
}

func TestWhatIsRecordedOfASession(t *testing.T) {
	t.Parallel()
	s := newSite(t).start(nil)
	made := s.open(api.SessionRequest{User: "ann", Env: map[string]string{"A": "SECRET_1"}, Metadata: map[string]string{"a": "SECRET_2"}})
	ctx, call, id := t.Context(), s.on(), `"user":"ann","session":"`+made.ID+`"`
	s.recorded(`"kind":"session"`, id, `"action":"session.create"`, `"tier":"gvisor"`, "needs a session")
	s.runs("1")
	s.recorded(`"kind":"run"`, id, `"language":"python"`, `"cpu_ms":1000`)
	must(s.Files(call).Write(ctx, "SECRET_3", strings.NewReader("SECRET_4"), -1))
	s.recorded(id, `"outcome":"ok","detail":"8 bytes","action":"session.upload"`)
	content, _, _ := s.Files(call).Open(ctx, "SECRET_3")
	must(content.Read(make([]byte, 3)))
	equal(s.rig, content.Close(), nil)
	s.recorded(id, `"outcome":"cancelled","detail":"3 bytes","action":"session.download"`)
	must(s.Processes(call).Start(ctx, tiers.Command{Argv: []string{"SECRET_5"}}))
	s.recorded(id, `"action":"session.command"`, "code_sha256")
	must(s.Pause(ctx, call))
	s.recorded(id, `"action":"session.pause"`)
	s.recorded(must(s.Fork(ctx, call, 1)).Sessions[0].ID, "forked from "+made.ID)
	must(s.Resume(ctx, call))
	s.recorded(id, `"action":"session.resume"`)
	equal(s.rig, s.EndSession(ctx, call), nil)
	s.recorded(id, `"action":"session.end"`)
	call.Session = "SECRET_6"
	s.fails(s.EndSession(ctx, call), api.CodeNotFound)
	s.recorded(`"outcome":"not_found"`)
}

func TestASessionDoesNotOutliveItsTenant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t).start(nil)
		s.open(api.SessionRequest{})
		time.Sleep(time.Second)
		equal(s.rig, s.registry.DeleteTenant(t.Context(), "acme"), nil)
		must(s.registry.CreateTenant(t.Context(), api.TenantRequest{Name: "acme", Tenancy: api.TenancySingle}))
		s.Caller = s.key(api.KeyRequest{})
		s.refuses(api.CodeNotFound)
		time.Sleep(2 * time.Minute)
		equal(s.rig, len(must(s.AllSessions(t.Context())).Sessions), 0)
		s.recorded(`"action":"session.expire"`, s.Body.Session)
	})
}
