package gateway

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/dispatch"
)

// trail returns the records that a query selects, oldest first.
func (r *rig) trail(query string) []api.AuditRecord {
	r.t.Helper()
	records := decoded[api.AuditPage](r.admin("GET /admin/audit?"+query, ""), 200).Records
	slices.Reverse(records)
	return records
}

func (r *rig) signIn() string {
	r.t.Helper()
	got := r.call("", "POST /dashboard/session", strings.NewReader(`{"key":"`+adminKey+`"}`))
	return decoded[struct{ Token string }](got, 200).Token
}

func TestEveryAdminActionIsAuditedAndNoSecret(t *testing.T) {
	r, _ := serve(t, 0)
	created := r.admin("POST /admin/tenants", `{"name":"acme"}`).is(201)
	r.admin("POST /admin/tenants", `{"name":"acme"}`).is(400)
	r.admin("PATCH /admin/tenants/acme", `{"wasm":false}`).is(200)
	r.admin("PATCH /admin/tenants/acme", `{"wsam":false}`).is(400)
	old := decoded[api.Key](r.admin("POST /admin/tenants/acme/keys", ""), 201)
	key := decoded[api.Key](r.admin("POST /admin/keys/"+old.ID+"/rotate", ""), 201)
	r.admin("DELETE /admin/keys/"+key.Key, "").is(404)
	r.admin("DELETE /admin/tenants/"+key.Key, "").is(404)
	r.call(key.Key, "DELETE /admin/tenants/default", nil).is(403)
	r.call("a-guess", "GET /admin/tenants", nil).is(401)
	r.admin("GET /admin/tenants", "").is(200)
	r.call(adminKey, "DELETE /admin/keys/"+key.ID, strings.NewReader("{}"), "Expect: 100-continue").is(204)
	r.admin("PATCH /admin/settings", `{"zoning":true}`).is(200)
	r.admin("POST /admin/import", string(r.admin("GET /admin/export", "").body)).is(200)
	r.admin("DELETE /admin/tenants/acme", "").is(204)

	var got []string
	records := r.trail("kind=admin")
	for _, record := range records {
		got = append(got, strings.Join(strings.Fields(fmt.Sprintln(record.Action, record.Outcome, record.Tenant, record.Key, record.Detail)), " "))
	}
	want := []string{
		`tenant.create ok acme {"name":"acme"}`, `tenant.create invalid_request {"name":"acme"}`,
		`tenant.update ok acme {"wasm":false}`, `tenant.update invalid_request acme`, `key.create ok acme ` + old.ID + ` {}`,
		`key.rotate ok acme ` + old.ID + ` {"overlap_ms":0,"replaced_by":"` + key.ID + `"}`,
		`key.revoke not_found`, `tenant.delete not_found`, `tenant.delete forbidden acme ` + key.ID, `tenant.list unauthorized`,
		`key.revoke ok acme ` + key.ID, `settings.update ok {"zoning":true}`,
		`store.export ok`, `store.import ok {"tenants":0,"keys":0,"secrets":0,"settings":false}`, `tenant.delete ok acme`,
	}
	if !slices.Equal(got, want) {
		t.Fatalf("recorded\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	if first := records[0]; first.ID != created.header.Get("X-Request-Id") || !strings.HasPrefix(first.Remote, "127.0.0.1:") {
		t.Errorf("recorded %+v", first)
	}
	if all := fmt.Sprint(records, &r.logged); strings.Contains(all, key.Key) || strings.Contains(all, "a-guess") {
		t.Errorf("a key is in %s", all)
	}
}

func TestStrangersCannotFloodTheTrail(t *testing.T) {
	r, _ := serve(t, 0)
	for range 103 {
		r.call("", "POST /admin/tenants", nil)
	}
	r.pass(time.Minute)
	r.call("", "POST /admin/tenants", nil).is(401)
	r.admin("POST /admin/tenants", `{"name":"acme"}`).is(201)
	if got := r.trail("limit=200"); len(got) != 102 || got[101].Tenant != "acme" || !strings.Contains(got[100].Detail, "refusals before this one") {
		t.Errorf("recorded %d, ending %+v", len(got), got[max(0, len(got)-2):])
	}
}

func TestAKeyPastedByMistakeIsNotKept(t *testing.T) {
	r, _ := serve(t, 0)
	r.admin("POST /admin/tenants", `{"name":"`+r.key+`"}`).is(400)
	r.admin("POST /admin/tenants/default/keys", `{"scopes":["`+r.key+`"]}`).is(400)
	if records := r.trail(""); len(records) != 2 || strings.Contains(fmt.Sprint(records, &r.logged), r.key[:20]) {
		t.Errorf("recorded %+v, and logged %s", records, &r.logged)
	}
}

func TestGuessingShutsOutNeitherASessionNorATenant(t *testing.T) {
	r, _ := serve(t, 0)
	session := r.signIn()
	for range guessPace.Burst {
		r.admin("GET /capacity", "").is(200)
		r.call(r.key, "GET /capacity", nil).is(403)
		r.call("a-guess", "GET /metrics", nil).is(401)
	}
	for _, key := range []string{"a-guess", adminKey, session + "x"} {
		if h := r.call(key, "GET /capacity", nil).refused(429, api.CodeRateLimited, "wrong admin keys").header; h.Get("Retry-After") != "1" {
			t.Errorf("throttled with %v", h)
		}
	}
	r.call(session, "POST /admin/tenants", strings.NewReader(`{"name":"acme"}`)).is(201)
	r.run(program("hi", 0)).ran("hi")

	r.pass(guessPace.Interval)
	r.admin("GET /capacity", "").is(200)
	r.call("a-guess", "GET /capacity", nil).is(401)
	r.call("a-guess", "GET /capacity", nil).is(429)
}

// Sessions aren't throttled, so one made from a guess must not show whether that was right.
func TestTheAdminKeyAloneMakesNoSession(t *testing.T) {
	guesser, _ := serve(t, 0)
	r := assemble(t, 0, dispatch.Options{})
	r.options.SessionSalt = "a secret of this server's"
	r.Server = New(r.options)
	r.listen().call(guesser.signIn(), "GET /capacity", nil).is(401)
	r.call(r.signIn(), "GET /capacity", nil).is(200)
}

func TestRunIsNoWayRoundTheThrottle(t *testing.T) {
	r, _ := serve(t, 0)
	var wrong reply
	for range guessPace.Burst {
		wrong = r.call("a-stale-key", "POST /run", nil).is(401)
	}
	if right := r.call(adminKey, "POST /run", nil).is(401); string(right.body) != string(wrong.body) {
		t.Errorf("the admin key gave %s, and another %s", right.body, wrong.body)
	}
	r.admin("GET /capacity", "").is(200)
}

func TestRotationKeepsTheOldKeyOnlyForItsOverlap(t *testing.T) {
	r, _ := serve(t, 0)
	runAs := func(key api.Key) reply { return r.call(key.Key, "POST /run", strings.NewReader(program("hi", 0))) }
	first := decoded[api.Key](r.admin("POST /admin/tenants/default/keys", ""), 201)
	got := r.admin("POST /admin/keys/"+first.ID+"/rotate", `{"overlap_ms":3600000}`)
	second := decoded[api.Key](got, 201)
	third := decoded[api.Key](r.admin("POST /admin/keys/"+second.ID+"/rotate", ""), 201)
	runAs(first).ran("hi")
	runAs(second).is(401)
	runAs(third).ran("hi")
	if got.header.Get("Cache-Control") != "no-store" {
		t.Errorf("a secret came with %v", got.header)
	}
}

func TestAnExportOfManyKeysMovesToAnotherServer(t *testing.T) {
	from, _ := serve(t, 0)
	to, _ := serve(t, 0)
	from.admin("POST /admin/tenants", `{"name":"acme","tenancy":"single"}`).is(201)
	key := decoded[api.Key](from.admin("POST /admin/tenants/acme/keys", ""), 201)
	export := decoded[api.Export](from.admin("GET /admin/export", ""), 200)
	// They come to more values than any other body may hold.
	for i := range 12_000 {
		more := export.Keys[0]
		more.ID, more.SHA256 = fmt.Sprintf("key_%0*x", len(key.ID)-len("key_"), i), fmt.Sprintf("%064x", i)
		export.Keys = append(export.Keys, more)
	}
	body := string(must(json.Marshal(export)))
	to.admin("POST /admin/import", strings.Replace(body, `"wasm"`, `"wams"`, 1)).refused(400, api.CodeInvalidRequest, "wams")
	to.admin("POST /admin/import", "").refused(400, api.CodeInvalidRequest, "export")
	if result := decoded[api.ImportResult](to.admin("POST /admin/import", body), 200); result.Keys != len(export.Keys) {
		t.Errorf("imported %+v", result)
	}
	to.call(key.Key, "POST /run", strings.NewReader(program("hi", 0))).ran("hi")
}
