package gateway

import (
	"strings"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/dispatch"
)

func TestARunRepeatsItsRouteInHeadersAndLogsNothing(t *testing.T) {
	r, _ := serve(t, 0)
	got := r.run(program("hi", 0))
	run := decoded[api.RunReply](got, 200)
	if h := got.header; h.Get("X-Request-Id") != run.ID || h.Get(api.HeaderTier) != "wasm" || h.Get(api.HeaderRisk) != "30" {
		t.Errorf("headers %v for the run %s", h, run.ID)
	}
	if again := decoded[api.RunReply](r.run(program("hi", 0)), 200); again.ID == run.ID {
		t.Errorf("two runs have the id %s", run.ID)
	}
	if r.logged.String() != "" {
		t.Errorf("logged %s", &r.logged)
	}
}

func TestExplainRunsNothing(t *testing.T) {
	r, _ := serve(t, 0)
	for body, want := range map[string]api.Tier{program("panic", 0): api.Wasm, `{"code":"ls","language":"sh"}`: ""} {
		got := r.call(r.key, "POST /explain", strings.NewReader(body))
		if e := decoded[api.Explanation](got, 200); e.Tier != want || e.Route.Score != 30 || got.header.Get(api.HeaderTier) != string(want) {
			t.Errorf("%s: got %+v", body, e)
		}
	}
}

func TestWhatPeopleSendWorks(t *testing.T) {
	r, _ := serve(t, 0)
	for _, header := range []string{
		"Content-Type: application/x-www-form-urlencoded", "Content-Type: text/plain", "Content-Type: multipart/form-data; boundary=x",
		"Content-Type: application/json; charset=utf-8", "Content-Encoding: identity", "Content-Encoding: UTF-8",
		"Accept: application/json, text/event-stream", "Accept: text/event-stream;q=0.1, */*", "Accept: text/html",
		"X-Rung-Tier: WASM", "X-Rung-Tier: ", "Cookie: " + strings.Repeat("c", maxHeaderBytes-1000),
	} {
		r.run(program("a+b%20", 0), header).ran("a+b%20")
	}
	r.run("\uFEFF{\r\n\"code\": \"hi\", \"language\": \"Python3\", \"files\": null, \"limits\": {\"timeout_ms\": 6e4}}\r\n").ran("hi")
	for _, headers := range [][]string{
		{"x-api-key: " + r.key}, {"authorization: bearer  " + r.key}, {"X-API-Key: " + r.key, "Authorization: Bearer the.proxy's.jwt"},
	} {
		r.call("", "POST /run", strings.NewReader(program("hi", 0)), headers...).ran("hi")
	}
	r.dial().send(strings.Replace(post(r.key, program("hi", 0)), "/run HTTP/1.1", "/run/ HTTP/1.0", 1)).reply().ran("hi")
}

func TestRefusals(t *testing.T) {
	r, _ := serve(t, 0)
	hi := program("hi", 0)
	r.run("").refused(400, api.CodeInvalidRequest, "code: is required")
	r.run(`{"code":"hi","limits":{"timeout":5}}`).refused(400, api.CodeInvalidRequest, `limits.timeout: unknown field; did you mean "timeout_ms"?`)
	r.run(`{"code":"hi","limits":{"timeout_ms":-5}}`).refused(400, api.CodeInvalidRequest, "limits.timeout_ms")
	r.run(`{"code":"hi","files":[{"path":"../x"}]}`).refused(400, api.CodeInvalidRequest, "files[0].path")
	r.run(program(strings.Repeat("#", 1<<20+1), 0)).refused(413, api.CodeTooLarge, "code")
	r.run(hi, "X-Rung-Tier: docker").refused(400, api.CodeInvalidRequest, api.HeaderTier)
	r.run(hi, "X-Rung-Tier: wasm", "X-Rung-Tier: microvm").refused(400, api.CodeInvalidRequest, api.HeaderTier)
	r.run(hi, "X-Rung-Tier: microvm").refused(503, api.CodeTierUnavailable, "microvm")
	r.run(`{"code":"hi","risk":{"reach":"secrets"}}`, "X-Rung-Tier: wasm").refused(403, api.CodeTierNotAllowed, "wasm")
	r.run(`{"code":"ls","language":"bash"}`, "X-Rung-Tier: wasm").refused(422, api.CodeTierUnsuitable, "wasm")
	r.call(r.key, "POST /run?tier=microvm", strings.NewReader(hi)).refused(400, api.CodeInvalidRequest, "no query")
	r.call(r.key, "POST /execute", nil).refused(404, api.CodeNotFound, `no route "/execute"`)
	r.call(r.key, "post /run", nil).refused(400, api.CodeInvalidRequest, "not an HTTP method")
	if h := r.call(r.key, "GET /run", nil).refused(405, api.CodeInvalidRequest, "use POST").header; h.Get("Allow") != "POST" {
		t.Errorf("405 with %v", h)
	}
	if h := r.call("", "POST /run", nil, "Authorization: "+r.key).refused(401, api.CodeUnauthorized, "Bearer").header; h.Get("WWW-Authenticate") != "Bearer" {
		t.Errorf("401 with %v", h)
	}
}

func TestMalformedHTTPGetsTheUsualErrorAndLogsNoKey(t *testing.T) {
	r, _ := serve(t, 0)
	for _, text := range []string{
		"nonsense\r\n\r\n",
		"\x16\x03\x01\x02\x00\x01\x00\n\xfc\x03\x03\r\n\r\n",
		"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
		"GET /healthz HTTP/1.1\r\nX-API-Key: " + r.key + "\r\n\r\n",
		"GET /healthz HTTP/1.1\r\nHost: rung\r\nX-API-Key " + r.key + "\r\n\r\n",
		"GET /healthz HTTP/1.1\r\nHost: rung\r\nX-API-Key: " + r.key + "\x00\r\n\r\n",
		head(r.key, -5),
		head(r.key, 5, "Content-Length: 6"),
		head(r.key, 5, "Transfer-Encoding: bogus"),
	} {
		l := r.dial().send(text)
		l.reply().refused(400, api.CodeInvalidRequest, "HTTP")
		l.ends()
	}
	l := r.dial().send(head(r.key, 0, "Cookie: "+strings.Repeat("c", 4*maxHeaderBytes)))
	l.reply().refused(431, api.CodeTooLarge, "32 KiB")
	l.ends()
	r.admin("DELETE /admin/keys/"+r.key, "").refused(404, api.CodeNotFound, "")
	if strings.Contains(r.logged.String(), r.key) {
		t.Errorf("the key is in the log: %s", &r.logged)
	}
}

func TestAFaultsCauseGoesOnlyToTheLog(t *testing.T) {
	for _, code := range []string{"fault", "panic"} {
		r, _ := serve(t, 0)
		got := r.run(program(code, 0))
		id := got.header.Get("X-Request-Id")
		got.refused(500, api.CodeInternal, id)
		if log := r.logged.String(); strings.Contains(string(got.body), "private") || !strings.Contains(log, "a private cause") || !strings.Contains(log, id) {
			t.Errorf("sent %s and logged %s", got.body, log)
		}
		r.run(program("hi", 0)).ran("hi")
	}
}

func TestAFullRungSaysWhenToTryAgain(t *testing.T) {
	r, p := serve(t, 0)
	var waiting []*line
	for range 3 {
		waiting = append(waiting, r.dial().send(post(r.key, program("hold", 0))))
	}
	eventually(t, func() bool { return p.Status().Queued == 1 })
	if h := r.run(program("hi", 0)).refused(503, api.CodeOverloaded, "full").header; h.Get("Retry-After") != "1" {
		t.Errorf("overloaded with %v", h)
	}
	if wasm := decoded[api.Capacity](r.admin("GET /capacity", ""), 200).Nodes[0].Tiers[api.Wasm]; wasm.Busy != 2 || wasm.Queued != 1 {
		t.Errorf("the capacity is %+v", wasm)
	}
	close(p.resume)
	for _, l := range waiting {
		l.reply().ran("hold")
	}
}

func TestAServerWithNoRungIsAliveButNotReady(t *testing.T) {
	r, p := serve(t, 0)
	decoded[probe](r.call("", "GET /readyz?tier=wasm", nil), 200)
	r.call("", "GET /readyz?tier=microvm", nil).refused(503, api.CodeTierUnavailable, "doesn't offer microvm")
	r.call("", "GET /readyz?tier=kvm", nil).refused(400, api.CodeInvalidRequest, "tier: must be")
	p.down.Store(true)
	r.call("", "GET /readyz", nil).refused(503, api.CodeTierUnavailable, "no rung")
	decoded[probe](r.call("", "GET /healthz", nil), 200)
}

func TestNoAdminKeyOpensNothing(t *testing.T) {
	r := assemble(t, 0, dispatch.Options{})
	r.options.AdminKey, r.options.MetricsKey = "", ""
	r.Server = New(r.options)
	r.listen()
	for _, header := range []string{"Authorization: Bearer ", "X-API-Key: ", "X-API-Key: " + adminKey} {
		r.call("", "GET /capacity", nil, header).refused(401, api.CodeUnauthorized, "key")
		r.call("", "GET /metrics", nil, header).refused(401, api.CodeUnauthorized, "key")
	}
}

func TestTheLifeOfATenantAndItsKeys(t *testing.T) {
	r, _ := serve(t, 0)
	runAs := func(key api.Key) reply { return r.call(key.Key, "POST /run", strings.NewReader(program("hi", 0))) }

	r.admin("POST /admin/tenants", `{}`).refused(400, api.CodeInvalidRequest, "name: is required")
	r.admin("POST /admin/tenants/acme/keys", "").refused(404, api.CodeNotFound, "acme")
	if made := decoded[api.Tenant](r.admin("POST /admin/tenants", `{"name":"acme"}`), 201); made.Tenancy != api.TenancyMulti || !made.Wasm {
		t.Errorf("made %+v", made)
	}
	plain := decoded[api.Key](r.admin("POST /admin/tenants/acme/keys", ""), 201)
	full := decoded[api.Key](r.admin("POST /admin/tenants/acme/keys",
		`{"author":"trusted","scopes":["override"],"defaults":{"limits":{"cpus":0.5}},"expires_at":"2999-01-01T02:00:00+02:00"}`), 201)
	if full.Author != api.AuthorTrusted || full.Defaults.Limits.CPUs != 0.5 || full.ExpiresAt.Hour() != 0 {
		t.Errorf("made %+v", full)
	}
	runAs(plain).ran("hi")
	if keys := decoded[api.KeyList](r.admin("GET /admin/tenants/acme/keys", ""), 200).Keys; len(keys) != 2 || keys[0].Key+keys[1].Key != "" {
		t.Errorf("listed %+v", keys)
	}

	decoded[api.Tenant](r.admin("PATCH /admin/tenants/acme", `{"wasm":false,"limits":{"memory_mb":64}}`), 200)
	if got := decoded[api.Tenant](r.admin("GET /admin/tenants/acme", ""), 200); got.Wasm || got.Limits.MemoryMB != 64 {
		t.Errorf("patched to %+v", got)
	}
	runAs(plain).refused(503, api.CodeTierUnavailable, "microvm")

	if got := r.admin("DELETE /admin/keys/"+plain.ID, ""); got.status != 204 {
		t.Errorf("revoking the key: %d", got.status)
	}
	runAs(plain).refused(401, api.CodeUnauthorized, "key")
	if got := r.admin("DELETE /admin/tenants/acme", ""); got.status != 204 {
		t.Errorf("deleting the tenant: %d", got.status)
	}
	runAs(full).refused(401, api.CodeUnauthorized, "key")
	if left := decoded[api.TenantList](r.admin("GET /admin/tenants", ""), 200).Tenants; len(left) != 1 {
		t.Errorf("left %+v", left)
	}
	if log := r.logged.String(); !strings.Contains(log, plain.ID) || strings.Contains(log, plain.Key) {
		t.Errorf("logged %s", log)
	}
}
