package dashboard_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/rung/rung/api"
)

const signIn, rightKey = "POST /dashboard/session", `{"key": "` + adminKey + `"}`

// session returns the header that carries a reply's token.
func session(t *testing.T, got answer) string {
	t.Helper()
	var reply struct{ Token string }
	if err := json.Unmarshal([]byte(got.body), &reply); err != nil || reply.Token == "" || got.header.Get("Set-Cookie") != "" {
		t.Fatalf("got %+v, want a token and no cookie", got)
	}
	return "X-API-Key: " + reply.Token
}

func TestASessionOpensTheAdminRoutesOfEveryNode(t *testing.T) {
	a, b := start(t, nil), start(t, nil)
	token := session(t, a.send(signIn, rightKey))
	b.expect(200, "nodes", b.send("GET /capacity", "", token))
	b.expect(200, "nodes", b.send("GET /capacity", "", session(t, b.send("GET /dashboard/session", "", token))))
	b.expect(401, "unauthorized", b.send("POST /run", `{"code": "1"}`, token))
	b.expect(401, "unauthorized", b.send("GET /capacity", "", token+"A"))
	b.expect(401, "not the admin key", b.send(signIn, `{"key": "`+strings.TrimPrefix(token, "X-API-Key: ")+`"}`))
}

func TestOnlyAnAdminUsesThePlayground(t *testing.T) {
	n := start(t, nil)
	key := n.tenant(api.TenantRequest{Name: "acme"}, "")
	for _, verb := range []string{"/run", "/explain"} {
		route := "POST /dashboard/keys/" + key.ID + verb
		n.expect(401, "no key", n.send(route, `{"code": "1"}`))
		n.expect(403, "forbidden", n.send(route, `{"code": "1"}`, "X-API-Key: "+key.Key))
		n.expect(404, "choose another", n.send("POST /dashboard/keys/nobody"+verb, `{"code": "1"}`, "X-API-Key: "+adminKey))
	}
}

func TestOnlyThisServersPageSignsIn(t *testing.T) {
	n := start(t, nil)
	for _, c := range []struct {
		host, origin, site string
		refusal            string
	}{
		{"localhost:8080", "http://localhost:8080", "same-origin", ""},
		{"[::1]:8080", "http://[::1]:8080", "", ""},
		{"192.0.2.7", "http://192.0.2.7", "", ""},
		{"rung.example:8080", "http://RUNG.example:8080", "", ""},
		{"backend:8080", "https://public.example", "same-origin", ""},
		{"any.example", "", "", ""},
		{"localhost:8080", "https://other.example", "cross-site", "another site"},
		{"localhost:8080", "http://localhost:3000", "same-site", "another site"},
		{"localhost:8080", "http://localhost:3000", "", "another site"},
		{"localhost:8080", "null", "", "another site"},
		{"localhost:8080", "", "cross-site", "another site"},
		{"rebound.example:8080", "http://rebound.example:8080", "", "RUNG_DASHBOARD_HOSTS"},
		{"localhost.rebound.example", "http://localhost.rebound.example", "same-origin", "RUNG_DASHBOARD_HOSTS"},
	} {
		got := n.send(signIn, rightKey, "Host: "+c.host, "Origin: "+c.origin, "Sec-Fetch-Site: "+c.site)
		if (got.status == 200) != (c.refusal == "") || !strings.Contains(got.body, c.refusal) {
			t.Errorf("%+v: got %d %s", c, got.status, got.body)
		}
	}
}

func TestGuessingIsLimitedAndAudited(t *testing.T) {
	n := start(t, nil)
	token := session(t, n.send(signIn, rightKey))
	for range 20 {
		n.expect(403, "another site", n.send(signIn, `{"key": "a guess"}`, "Origin: https://other.example"))
	}
	n.expect(413, "4 KiB", n.send(signIn, rightKey+strings.Repeat(" ", 4<<10)))
	n.expect(400, "key", n.send(signIn, `{}`))

	// A slow machine earns more guesses, but not this many.
	wrong := 0
	for ; wrong < 100; wrong++ {
		if got := n.send(signIn, `{"key": "a guess"}`); got.status != 401 {
			if n.expect(429, "rate_limited", got); got.header.Get("Retry-After") == "" {
				t.Error("no Retry-After")
			}
			break
		}
	}
	records := must(n.trail.Query(t.Context(), api.AuditQuery{Outcome: "unauthorized"})).Records
	if wrong < 5 || wrong == 100 || len(records) != wrong || records[0].Action != "dashboard.sign_in" {
		t.Errorf("%d wrong keys were taken, with the records %+v", wrong, records)
	}
	n.expect(200, "nodes", n.send("GET /capacity", "", token))
}

func TestFilesComeUnderAPolicy(t *testing.T) {
	n := start(t, nil)
	for path, want := range map[string]string{
		"/dashboard": "frame-ancestors 'none'", "/dashboard/": "trusted-types 'none'",
		"/dashboard/icon.svg": "default-src 'none'", "/dashboard/frame.html": "sandbox allow-scripts; default-src 'none'",
	} {
		got := n.expect(200, "<", n.send("GET "+path, ""))
		if policy := got.header.Get("Content-Security-Policy"); !strings.Contains(policy, want) || got.header.Get("X-Content-Type-Options") != "nosniff" {
			t.Errorf("%s has the headers %v", path, got.header)
		}
		n.expect(304, "", n.send("GET "+path, "", "If-None-Match: "+got.header.Get("ETag")))
	}
	n.expect(404, "not_found", n.send("GET /dashboard/files.go", ""))
}
