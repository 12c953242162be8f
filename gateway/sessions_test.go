package gateway

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/rung/rung/api"
)

func TestTheLifeOfASession(t *testing.T) {
	r, k, _ := serveSession(t, 0)
	created := r.as("POST /sessions", `{"metadata":{"a":"b"},"idle_timeout_ms":7200000,"limits":{"memory_mb":256}}`, "X-Rung-Tier: gvisor")
	made := decoded[api.Session](created, 201)
	if h := created.header; h.Get(api.HeaderTier) != "gvisor" || h.Get(api.HeaderRisk) != "30" || made.IdleTimeoutMS != 7200e3 || made.Limits.MemoryMB != 256 {
		t.Errorf("made %+v with %v", made, h)
	}
	path := "/sessions/" + made.ID
	run := func(code string) string { return `{"code":"` + code + `","session":"` + made.ID + `"}` }
	r.run(run("hi")).ran("hi")

	l := r.dial().askForEvents(run("hold"))
	await(t, k.holding)
	e := l.events()
	r.as("POST "+path+"/interrupt", "").is(200)
	e.gives(api.EventRoute, "gvisor")
	e.gives(api.EventStdout, "hold")
	e.gives(api.EventDone, `"status":"cancelled"`)

	for _, step := range []struct {
		route, body string
		state       api.SessionState
	}{
		{"POST /pause", "", api.SessionPaused}, {"GET ", "", api.SessionPaused}, {"POST /resume", "{}", api.SessionRunning},
		{"PATCH ", "", api.SessionRunning}, {"PATCH ", `{"idle_timeout_ms":3600000}`, api.SessionRunning},
	} {
		method, action, _ := strings.Cut(step.route, " ")
		if made = decoded[api.Session](r.as(method+" "+path+action, step.body), 200); made.State != step.state {
			t.Errorf("after %s it is %s", step.route, made.State)
		}
	}
	if made.IdleTimeoutMS != 3600e3 {
		t.Errorf("patched to %+v", made)
	}
	for body, count := range map[string]int{"": 1, `{"count":3}`: 3} {
		if forks := decoded[api.SessionList](r.as("POST "+path+"/fork", body), 201).Sessions; len(forks) != count || forks[0].ForkedFrom != made.ID {
			t.Errorf("%q made %+v", body, forks)
		}
	}
	r.as("DELETE "+path, "").is(204)
	r.as("GET "+path, "").refused(404, api.CodeNotFound, "no session")
	if left := decoded[api.SessionList](r.as("GET /sessions", ""), 200).Sessions; len(left) != 5 {
		t.Errorf("left %+v", left)
	}
}

func TestSessionRefusals(t *testing.T) {
	r, _, path := serveSession(t, 0)
	for _, c := range [][3]string{
		{"POST /sessions", `{"idle_timeout":5}`, `did you mean "idle_timeout_ms"`},
		{"POST /sessions", `{"lifetime_ms":"1h"}`, "lifetime_ms: must be a number"},
		{"POST /sessions?user=a", `{"user":"b"}`, "names two"},
		{"POST /sessions?tier=gvisor", "", "unknown parameter"},
		{"POST " + path + "/fork", `{"count":0}`, "at least 1"},
		{"POST " + path + "/fork", `{"count":1.5}`, "whole number"},
		{"POST " + path + "/fork", `{"count":1e9}`, "count"},
		{"POST " + path + "/pause", `{"count":1}`, "no fields"},
		{"GET " + path + "?user=a&user=b", "", "give it once"},
	} {
		r.as(c[0], c[1]).refused(400, api.CodeInvalidRequest, c[2])
	}
	r.as("GET "+path+"?user=a", "", "X-Rung-User: b").refused(400, api.CodeInvalidRequest, "names two")
	r.as("POST /sessions", "", "X-Rung-Tier: wasm").refused(422, api.CodeTierUnsuitable, "")
}

func TestASessionIsClosedToOtherTenantsAndUsersOnEveryRoute(t *testing.T) {
	r, _ := assembleKeeper(t, 0)
	r.listen().admin("POST /admin/tenants", `{"name":"other","tenancy":"single"}`).is(201)
	stranger := decoded[api.Key](r.admin("POST /admin/tenants/other/keys", ""), 201).Key
	id := r.newSession("", "X-Rung-User: änn").ID
	r.as("PUT /sessions/"+id+"/files/a?user=%C3%A4nn", "mine").is(200)

	tried := 0
	for _, route := range r.app.GetRoutes() {
		if !strings.HasPrefix(route.Path, "/sessions/") || route.Method == http.MethodHead {
			continue
		}
		for _, file := range []string{"a", "folder/", ""} {
			asked := route.Method + " " + strings.NewReplacer(":id", id, "*", file).Replace(route.Path)
			r.call(stranger, asked, nil).refused(404, api.CodeNotFound, "no session")
			r.as(asked, "", "X-Rung-User: bob").refused(404, api.CodeNotFound, "no session")
			r.as(asked+"?user=bob", "").refused(404, api.CodeNotFound, "no session")
		}
		tried++
	}
	if tried < 10 {
		t.Errorf("only %d routes were tried", tried)
	}
	run := `{"code":"hi","session":"` + id + `"}`
	for _, route := range []string{"POST /run", "POST /explain"} {
		for _, accept := range []string{"Accept: */*", acceptEvents} {
			r.call(stranger, route, strings.NewReader(run), accept, "X-Rung-User: änn").refused(404, api.CodeNotFound, "no session")
			r.as(route, run, accept, "X-Rung-User: bob").refused(404, api.CodeNotFound, "no session")
		}
	}
	for _, got := range []reply{r.call(stranger, "GET /sessions", nil), r.as("GET /sessions?user=bob", "")} {
		if string(got.body) != `{"sessions":[]}`+"\n" {
			t.Errorf("listed %s", got.body)
		}
	}
	r.run(run, "X-Rung-User: änn").ran("hi")
	if got := r.as("GET /sessions/"+id+"/files/a", ""); string(got.body) != "mine" {
		t.Errorf("the file holds %s", got.body)
	}
}

func TestTheAdminSeesAndEndsSessionsFromTheDashboardToo(t *testing.T) {
	r, _, _ := serveSession(t, 0)
	r.as("POST /sessions/"+r.newSession("").ID+"/pause", "").is(200)
	if got := string(r.admin("GET /metrics", "").body); !strings.Contains(got, `rung_sessions{state="paused"} 1`) || !strings.Contains(got, `rung_sessions{state="running"} 1`) {
		t.Errorf("the metrics are %s", got)
	}
	var ended []string
	for i, key := range []string{adminKey, r.signIn()} {
		all := decoded[api.SessionList](r.call(key, "GET /admin/sessions", nil), 200).Sessions
		if len(all) != 2-i {
			t.Fatalf("listed %+v", all)
		}
		r.call(key, "DELETE /admin/sessions/"+all[0].ID, nil).is(204)
		r.call(key, "DELETE /admin/sessions/"+all[0].ID, nil).refused(404, api.CodeNotFound, "no session")
		ended = append(ended, all[0].ID)
	}
	var recorded []string
	for _, record := range r.trail("kind=admin&outcome=ok") {
		if record.Action == "session.end" {
			recorded = append(recorded, record.Session)
		}
	}
	if !slices.Equal(recorded, ended) {
		t.Errorf("recorded %q, ended %q", recorded, ended)
	}
}
