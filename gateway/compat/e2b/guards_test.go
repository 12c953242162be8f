package e2b_test

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/internal/servertest"
	"github.com/rung/rung/tiers/tiertest"
)

// guards sends what no SDK would.
func guards(t *testing.T, server *servertest.Server) {
	stranger := server.Tenant(t, api.TenantRequest{Name: "stranger"}, api.KeyRequest{})
	lasting := server.Tenant(t, api.TenantRequest{Name: "guards"}, api.KeyRequest{})
	key := must(server.Admin.CreateKey(t.Context(), "guards", api.KeyRequest{Defaults: api.Defaults{Limits: tiertest.Patient(api.RunRequest{}).Limits}}))
	expect := func(status int, part, route, body string, headers ...string) string {
		t.Helper()
		method, path, _ := strings.Cut(route, " ")
		request := must(http.NewRequestWithContext(t.Context(), method, server.URL+"/compat/e2b"+path, strings.NewReader(body)))
		for i := 0; i < len(headers); i += 2 {
			request.Header.Set(headers[i], headers[i+1])
		}
		request.Close = true
		reply, err := http.DefaultTransport.RoundTrip(request)
		if err != nil {
			t.Fatal(err)
		}
		defer reply.Body.Close()
		text := string(must(io.ReadAll(reply.Body)))
		if reply.StatusCode != status || !strings.Contains(text, part) {
			t.Errorf("%s gave %d %q, want %d with %q", route, reply.StatusCode, text, status, part)
		}
		return text
	}
	var made struct{ SandboxID, EnvdAccessToken string }
	must(0, json.Unmarshal([]byte(expect(201, `"state":"running"`, "POST /sandboxes", `{"timeout": 3600}`, "X-API-Key", key.Key)), &made))
	id := made.SandboxID
	inside := func(more ...string) []string {
		return append([]string{"E2b-Sandbox-Id", id, "X-Access-Token", made.EnvdAccessToken}, more...)
	}
	native := must(server.Client(t, lasting).CreateSession(t.Context(), api.SessionRequest{}))

	expect(204, "", "GET /health", "", inside()...)
	expect(401, "access token", "GET /health", "", inside("E2b-Sandbox-Id", native.ID)...)
	expect(401, "access token", "GET /health", "", inside("X-Access-Token", made.EnvdAccessToken+"A")...)
	expect(401, "access token", "GET /contexts", "", "E2b-Sandbox-Id", id, "X-API-Key", key.Key)
	expect(401, "API key", "GET /v2/sandboxes", "", "X-API-Key", made.EnvdAccessToken)
	// A token opens no part of the control plane.
	for _, route := range []string{"GET /v2/sandboxes", "POST /v2/sandboxes", "GET /sandboxes/" + id, "POST /sandboxes/" + id + "/fork"} {
		expect(401, "API key", route, "", inside()...)
	}
	for _, route := range []string{"GET /sandboxes/ID", "DELETE /sandboxes/ID", "POST /v2/sandboxes/ID/connect", "POST /sandboxes/ID/pause"} {
		expect(404, "was not found", strings.Replace(route, "ID", id, 1), "", "X-API-Key", stranger)
		expect(404, "was not found", strings.Replace(route, "ID", native.ID, 1), "", "X-API-Key", lasting)
	}
	if list := expect(200, id, "GET /v2/sandboxes", "", "X-API-Key", lasting); strings.Contains(list, native.ID) || strings.Contains(list, "Token") {
		t.Errorf("the list has too much: %s", list)
	}

	expect(400, "timeout", "POST /v2/sandboxes", `{"timeout": 0}`, "X-API-Key", lasting)
	expect(400, "Rung's own", "POST /v2/sandboxes", `{"metadata": {"rung.e2b.template": ""}}`, "X-API-Key", lasting)
	expect(400, "limit", "GET /v2/sandboxes?limit=-1", "", "X-API-Key", lasting)
	framed := inside("Content-Type", "application/connect+json")
	for body, part := range map[string]string{
		"": "is empty", "\x00\x00": "cut short", "\x00\x00\x00\x00\x09{}": "cut short", "\x00\xff\xff\xff\xff": "send at most",
		"\x01\x00\x00\x00\x02{}": "compressed", "\x00\x00\x00\x00\x02[]": "invalid_argument", "\x00\x00\x00\x00\x02{}": "name the program",
	} {
		expect(200, part, "POST /process.Process/Start", body, framed...)
	}
	expect(501, "unimplemented", "POST /process.Process/List", "", inside("Content-Type", "application/proto")...)
	expect(400, "path: is missing", "POST /files", "x", inside()...)
	expect(400, "damaged", "POST /files?path=a", "x", inside("Content-Encoding", "gzip")...)
	expect(400, "cut short", "POST /files", "--b\r\nContent-Disposition: form-data; filename=a\r\n\r\nhalf", inside("Content-Type", "multipart/form-data; boundary=b")...)
	expect(404, "", "GET /files?path=a", "", inside()...)
	form := inside("Content-Type", "multipart/form-data; boundary=b")
	const file, field = "--b\r\nContent-Disposition: form-data; name=file; filename=a\r\n\r\nwhole\r\n", "--b\r\nContent-Disposition: form-data; name=note\r\n\r\nx\r\n"
	expect(400, "cut short", "POST /files", file+"--b\r\nContent-Disposition: form-data; name=fi", form...)
	expect(400, "holds no file", "POST /files?path=a", field+"--b--", form...)
	expect(200, "/home/user/a", "POST /files?path=a", file+field+"--b--", form...)
	expect(200, "whole", "GET /files?path=a", "", inside()...)

	must(0, server.Admin.RevokeKey(t.Context(), key.ID))
	expect(401, "revoked", "POST /execute", `{"code": "1"}`, inside()...)
	must(0, json.Unmarshal([]byte(expect(200, id, "POST /sandboxes/"+id+"/connect", "", "X-API-Key", lasting)), &made))
	expect(204, "", "GET /health", "", inside()...)
	expect(204, "", "DELETE /sandboxes/"+id, "", "X-API-Key", lasting)
}
