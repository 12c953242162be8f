package gateway

import (
	"slices"
	"strings"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/dispatch"
)

func TestSecretsAreKeptAndSealedAndNeverRepeated(t *testing.T) {
	const value, secrets = "hunter2hunter2", "/admin/tenants/default/secrets"
	const body = `{"value":"` + value + `","hosts":["api.example.com"]}`
	r, _ := serve(t, 0)
	var said strings.Builder
	heard := func(got reply) reply {
		said.Write(got.body)
		return got
	}
	heard(r.admin("PUT "+secrets+"/TOKEN", body)).is(200)
	if list := decoded[api.SecretList](heard(r.admin("GET "+secrets, "")), 200).Secrets; len(list) != 1 || list[0].Name != "TOKEN" || list[0].Hosts[0] != "api.example.com" {
		t.Errorf("listed %+v", list)
	}
	heard(r.admin("GET "+secrets+"/TOKEN", "")).is(405)
	heard(r.admin("GET /admin/export", "")).is(200)
	heard(r.admin("PUT /admin/tenants/absent/secrets/TOKEN", body)).refused(404, api.CodeNotFound, "absent")

	caller, hidden := must(r.tenants.Authenticate(r.key)), []string{"hunter"}
	for _, got := range []reply{r.admin("POST "+secrets+"/seal", body), r.as("POST /secrets/seal", body)} {
		token := decoded[api.SealedSecret](heard(got), 201).Token
		if _, err := r.vault.Open(caller, nil, map[string]string{"A": token}); err != nil || got.header.Get("Cache-Control") != "no-store" {
			t.Errorf("the token came with %v, and gave %v", got.header, err)
		}
		hidden = append(hidden, token)
	}
	unscoped := decoded[api.Key](r.admin("POST /admin/tenants/default/keys", `{"scopes":["network"]}`), 201).Key
	r.call(unscoped, "POST /secrets/seal", strings.NewReader(body)).refused(403, api.CodeForbidden, "secret:NAME")

	for bad, words := range map[string]string{
		value: "isn't quoted", `"` + value + `"`: "isn't quoted", `{"` + value + `":1}`: "isn't quoted", `{"value":` + value + `}`: "isn't quoted",
		`{"value":"` + value: "isn't quoted", `{"value":"a\` + value + `"}`: "isn't quoted", `{"expires_at":"` + value + `"}`: "isn't quoted",
		`{"value":"` + value + `"}`: "hosts: is required", `{"value":"a","hosts":"` + value + `"}`: "hosts: must be a list",
		`{"value":"` + value + `\n","hosts":["a.example"]}`: "value",
	} {
		heard(r.admin("PUT "+secrets+"/TOKEN", bad)).refused(400, api.CodeInvalidRequest, words)
		heard(r.admin("POST "+secrets+"/seal", bad)).refused(400, api.CodeInvalidRequest, words)
		heard(r.as("POST /secrets/seal", bad)).refused(400, api.CodeInvalidRequest, words)
	}
	r.admin("DELETE "+secrets+"/TOKEN", "").is(204)
	r.admin("DELETE "+secrets+"/TOKEN", "").refused(404, api.CodeNotFound, "no secret")

	var actions []string
	for _, record := range r.trail("outcome=ok") {
		actions = append(actions, record.Action)
	}
	if want := []string{"secret.set", "store.export", "secret.seal", "key.create", "secret.delete"}; !slices.Equal(actions, want) {
		t.Errorf("recorded %q, want %q", actions, want)
	}
	kept := string(r.admin("GET /admin/audit", "").body) + r.logged.String()
	if strings.Contains(said.String(), "hunter") || slices.ContainsFunc(hidden, func(s string) bool { return strings.Contains(kept, s) }) {
		t.Errorf("said %s\nand kept %s", &said, kept)
	}
}

func TestANodeWithoutTheSecretsKeyNamesIt(t *testing.T) {
	r := assemble(t, 0, dispatch.Options{})
	r.vault = nil
	r.listen()
	for _, route := range []string{"PUT /admin/tenants/default/secrets/A", "POST /admin/tenants/default/secrets/seal"} {
		r.admin(route, `{"value":"12345678","hosts":["a.example"]}`).refused(403, api.CodeForbidden, "RUNG_SECRETS_KEY")
	}
}
