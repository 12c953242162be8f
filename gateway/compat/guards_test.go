package compat_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/internal/servertest"
)

// protocol is how guards drives one adapter.
type protocol struct {
	// run has a program run, or a sandbox made, and gives the first refusal or else the last answer.
	run func(c caller) answer
	// post sends a body, as it is, to a route that reads JSON.
	post func(c caller, body string) answer
	// cause reads a refusal as the protocol's client does. It is "" for a success.
	cause func(a answer) string
	// own makes something that has an id, and returns a way for any caller to use it. It is nil for a protocol that has no ids.
	own func(c caller) (use func(caller) answer)
}

func posting(route string) func(caller, string) answer {
	return func(c caller, body string) answer { return c.call("POST "+route, body) }
}

func message(a answer) string { return a.text("message") }

// protocols has a row for each mount.
var protocols = map[string]protocol{
	"/compat/e2b": {
		run:   func(c caller) answer { return c.call("POST /v2/sandboxes", `{"timeout": 3600}`) },
		post:  posting("/v2/sandboxes"),
		cause: message,
		own: func(c caller) func(caller) answer {
			id := c.call("POST /v2/sandboxes", `{"timeout": 3600}`).text("sandboxID")
			return func(c caller) answer { return c.call("POST /v2/sandboxes/"+id+"/connect", "{}") }
		},
	},
	"/compat/dify": {
		run:   func(c caller) answer { return c.node("python3", "print(1)") },
		post:  posting("/v1/sandbox/run"),
		cause: func(a answer) string { return strings.TrimPrefix(message(a), "success") },
	},
	"/mcp":              mcpRow,
	"/compat/jupyter":   jupyterRow,
	"/compat/librechat": libreChatRow,
	"/compat/piston": {
		run:   func(c caller) answer { return c.execute("python", "print(1)", nil) },
		post:  posting("/api/v2/execute"),
		cause: message,
	},
	"/compat/sandboxfusion": {
		run:   func(c caller) answer { return c.grade("print(1)", nil) },
		post:  posting("/run_code"),
		cause: message,
	},
}

// guards shows that no adapter is a way round keys, tenants, limits or risk.
func guards(t *testing.T, server *servertest.Server) {
	_, list, _ := strings.Cut(caller{T: t, base: server.URL}.call("GET /compat/none", nil).text("error.message"), "one of ")
	if mounts, rows := strings.Split(list, ", "), slices.Sorted(maps.Keys(protocols)); !slices.Equal(mounts, rows) {
		t.Errorf("adapters are mounted at %q, and the table has rows for %q", mounts, rows)
	}
	for mount, p := range protocols {
		t.Run(path.Base(mount), func(t *testing.T) { p.guard(t, server, mount) })
	}
}

func (p protocol) guard(t *testing.T, server *servertest.Server, mount string) {
	name, base := path.Base(mount), server.URL+mount
	join := func(role string, tenancy api.Tenancy, key api.KeyRequest) caller {
		return caller{t, base, server.Tenant(t, api.TenantRequest{Name: name + "-" + role, Tenancy: tenancy}, key)}
	}
	trail := func(role string) []api.AuditRecord {
		records := must(server.Admin.Audit(t.Context(), api.AuditQuery{Tenant: name + "-" + role})).Records
		return slices.DeleteFunc(records, func(r api.AuditRecord) bool { return r.Kind == api.AuditAdmin })
	}
	works := func(what string, a answer) {
		if a.status >= http.StatusBadRequest || p.cause(a) != "" {
			t.Fatalf("%s got %d %.500s", what, a.status, a.body)
		}
	}
	refused := func(what string, a answer, words string) answer {
		if cause := p.cause(a); cause == "" || !strings.Contains(cause, words) {
			t.Errorf("%s got %d %.500s, and not a refusal with %q in the protocol's shape", what, a.status, a.body, words)
		}
		return a
	}
	owner := join("owner", api.TenancySingle, api.KeyRequest{})

	for what, stranger := range map[string]caller{
		"no key": {t, base, ""}, "a wrong key": {t, base, owner.key[1:]}, "a wrong key in the path": {t, base + "/key/" + owner.key[1:], ""},
		"the admin key": {t, base, servertest.AdminKey},
	} {
		if a := refused(what, p.run(stranger), "key"); a.status != http.StatusUnauthorized || bytes.Contains(a.body, []byte(owner.key[1:])) {
			t.Errorf("%s got %d %.500s", what, a.status, a.body)
		}
	}
	refused("an oversized body", p.post(owner, "{"+strings.Repeat(" ", maxBodyBytes)+"}"), "8 MiB")
	refused("broken JSON", p.post(owner, `{"code": `), "")

	works("a key in the path", p.run(caller{t, base + "/key/" + owner.key, ""}))
	records := trail("owner")
	if !slices.ContainsFunc(records, func(r api.AuditRecord) bool { return r.Protocol == name && r.Tier != "" }) ||
		bytes.Contains(must(json.Marshal(records)), []byte(owner.key)) {
		t.Errorf("the audit should name the protocol, and not the key: %+v", records)
	}

	// Private data keeps it off Wasm too.
	refused("a multi-tenant key", p.run(join("multi", api.TenancyMulti, api.KeyRequest{Reach: api.ReachPrivate})), "microvm")
	if records := trail("multi"); len(records) == 0 || slices.ContainsFunc(records, func(r api.AuditRecord) bool { return r.Tier != "" }) {
		t.Errorf("the audit should have a refusal, and no sandbox: %+v", records)
	}

	if p.own != nil {
		use := p.own(owner)
		refused("another tenant", use(join("other", api.TenancySingle, api.KeyRequest{})), "")
		works("the owner", use(owner))
	}
}
