package librechat_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"fmt"
	"hash/crc32"
	"io"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/internal/servertest"
)

func TestTheAdapter(t *testing.T) {
	s := servertest.Start(t, servertest.Options{})
	s.Ready(t, api.GVisor)
	for name, test := range map[string]func(*testing.T, *servertest.Server){
		"real client": realClient, "old generation": oldGeneration, "tokens": tokens, "no token": noToken,
		"bad uploads": badUploads, "what the model is told": whatTheModelIsTold, "largest file": largestFile, "quota": quota, "command line": commandLine,
	} {
		t.Run(name, func(t *testing.T) { test(t, s) })
	}
}

type object struct {
	Name         string
	LastModified time.Time
	Metadata     map[string]string
}

func oldGeneration(t *testing.T, s *servertest.Server) {
	ann, began := newApp(t, s, "old", nil), time.Now().Truncate(time.Millisecond)
	own, agents := ann.upload("@own.txt", "ann's"), ann.upload("entity_id", "agent_1", "@agent.txt", "shared")
	if !regexp.MustCompile(`^[\w-]{21}/[\w-]{21}$`).MatchString(own.path()) {
		t.Errorf("the ids are %s", own.path())
	}
	fresh := decoded[[]object](ann.send("GET /files/"+agents.Old+"?detail=summary&entity_id=agent_1", nil))
	if len(fresh) != 1 || !strings.HasPrefix(fresh[0].Name, agents.path()) || fresh[0].LastModified.Before(began.Add(-time.Hour)) {
		t.Errorf("the freshness check gave %+v", fresh)
	}

	const copyAll = "import os\nwith open('all.txt', 'w') as f: f.writelines([open(n).read() for n in ('own.txt', 'agent.txt') if os.path.exists(n)])"
	for user, want := range map[string]string{"ann": "ann'sshared", "bob": "shared"} {
		got := decoded[ran](ann.as(user).exec("py", copyAll, own, agents))
		// It takes every file for a new one, in the reply's own bucket.
		if len(got.Files) != 1 || strings.Contains(got.Stderr, "own.txt") != (user == "bob") {
			t.Fatalf("%s got %+v", user, got)
		}
		listed := decoded[[]object](ann.send("GET /files/"+got.SessionID+"?detail=full", nil))
		if made := ann.send("GET /download/"+listed[0].Name, nil).is(200); made.body != want || listed[0].Metadata["original-filename"] != "all.txt" {
			t.Errorf("%s made %q, listed as %+v", user, made.body, listed)
		}
	}
	plain := ann.exec("py", "print(1)")
	if tier := plain.header.Get(api.HeaderTier); tier != "wasm" {
		t.Errorf("pure Python ran on %q", tier)
	}
	ann.send("GET /files/"+decoded[ran](plain).SessionID+"?detail=full", nil).is(200, "[]")

	stranger := newApp(t, s, "stranger", nil)
	for _, route := range []string{"GET /download/" + own.path(), "GET /files/" + own.Old, "GET " + own.object(), "DELETE /files/" + own.path()} {
		stranger.send(route, nil).is(404)
		ann.with("").send(route, nil).is(401)
	}
	if record := audited(t, s, "old", "file.upload ann ok"); record.Protocol != "librechat" || record.Detail == "" {
		t.Errorf("the audit has %+v", record)
	}
	audited(t, s, "old", "bob ok")
}

func tokens(t *testing.T, s *servertest.Server) {
	ann := newApp(t, s, "signed", must(rsa.GenerateKey(rand.Reader, 2048)))
	own, agents := ann.upload("kind", "user", "id", "bob", "@own.txt", "ann's"), ann.upload("kind", "agent", "id", "agent_1", "@agent.txt", "shared")
	skill := ann.upload("kind", "skill", "id", "sums", "version", "3", "@SKILL.md", "# Sums")
	bob, otherRealm := ann.as("bob"), ann
	otherRealm.realm = "another"
	for _, other := range []app{bob, otherRealm, ann.with(ann.key), newApp(t, s, "same-kid", newEd25519())} {
		for _, route := range []string{"GET /download/" + own.path(), "GET " + own.object(), "DELETE /files/" + own.path()} {
			other.send(route+"?kind=user&id=ann", nil, "User-Id", "ann").is(404)
			other.send(route+"?kind=agent&id=agent_1", nil).is(404)
			other.send(route, nil).is(404)
		}
	}
	bob.send("GET /files/"+own.Current, nil).is(200, "[]")
	bob.send("GET /download/"+agents.path()+"?kind=agent&id=agent_1", nil).is(200, "shared")
	bob.send("GET /download/"+agents.path()+"?kind=agent&id=agent_2", nil).is(404)
	bob.send("GET /download/"+agents.path()+"?kind=user&id=bob", nil).is(404)
	otherRealm.send("GET /download/"+agents.path()+"?kind=agent&id=agent_1", nil).is(404)
	bob.send("GET "+skill.object()+"?kind=skill&id=sums&version=3", nil).is(200, "lastModified")
	bob.send("GET "+skill.object()+"?kind=skill&id=sums&version=4", nil).is(404)

	ann.send("GET "+own.object()+"?kind=user&id=ann", nil).is(200, "lastModified", `"size":5`)
	ann.send("DELETE /files/"+own.path()+"?kind=user&id=ann", nil).is(200)
	ann.send("GET "+own.object()+"?kind=user&id=ann", nil).is(404)
	audited(t, s, "signed", "file.download bob not_found")
	key := audited(t, s, "signed", "file.delete ann ok").Key

	private := pemOf("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(newEd25519())))
	_, err := s.Admin.CreateKey(t.Context(), "signed", api.KeyRequest{JWT: &api.JWT{PublicKey: private}})
	if record := audited(t, s, "signed", "key.create  invalid_request"); err == nil || strings.Contains(record.Detail, "PRIVATE") {
		t.Errorf("a private key gave %v, and the audit has %s", err, record.Detail)
	}
	must(0, s.Admin.RevokeKey(t.Context(), key))
	ann.exec("py", "1").is(401, "--jwt-public-key")
}

// noToken is the current generation with its JWTs off.
func noToken(t *testing.T, s *servertest.Server) {
	ann := newApp(t, s, "unsigned", nil)
	ann.base, ann.key = s.URL+mount+"/key/"+ann.key+"/v1/", ""
	own := ann.upload("kind", "user", "id", "ann", "@own.txt", "ann's")
	ann.send("GET /download/"+own.path()+"?kind=user&id=ann", nil).is(200, "ann's")
	ann.send("GET /download/"+own.path()+"?kind=user&id=bob", nil).is(404)
	ann.send("GET /workspace-tools", nil).is(404, "doesn't support GET")
	ann.signer = newEd25519()
	ann.exec("py", "1").is(401, "token")
}

func badUploads(t *testing.T, s *servertest.Server) {
	ann := newApp(t, s, "clumsy", nil)
	for why, parts := range map[string][]string{
		"holds no file": {"kind", "user"}, "use user, agent or skill": {"kind", "team", "@a", ""}, "name the agent": {"kind", "agent", "@a", ""},
		"version: is missing": {"kind", "skill", "id", "sums", "@a", ""}, "fields first": {"@a", "", "kind", "agent"},
		`holds \"..\"`: {"@../a", ""}, "outside the workspace": {"@/etc/a", ""}, "quotes": {`@a"b`, ""}, "over 256 bytes": {"id", strings.Repeat("a", 257)},
	} {
		ann.post("/upload", form(parts...)).is(400, why)
	}
	audited(t, s, "clumsy", "file.delete ann ok")
	whole := string(must(io.ReadAll(form("@a", "content", "@b", "content"))))
	for _, end := range []int{strings.Index(whole, "tent\r"), strings.LastIndex(whole, "name"), strings.LastIndex(whole, "--B0")} {
		ann.post("/upload", strings.NewReader(whole[:end])).is(400)
	}
	ann.post("/upload", strings.NewReader(strings.TrimSpace(whole))).is(200, `"succeeded":2`)
	ann.send("POST /upload", strings.NewReader("{}")).is(400, "multipart/form-data")
	ann.post("/upload/batch", form("@../a", "1", "@b", "2")).is(200, `"message":"partial_success"`, `"succeeded":1`, `"failed":1`, `"status":"error"`)
	ann.post("/upload/batch", form("@../a", "1")).is(200, `"message":"error"`)
}

func whatTheModelIsTold(t *testing.T, s *servertest.Server) {
	ann := newApp(t, s, "told", nil)
	limited := func(l api.Limits) app {
		return ann.with(s.Key(t, "told", api.KeyRequest{Defaults: api.Defaults{Limits: l}}))
	}
	limited(api.Limits{TimeoutMS: 1}).exec("py", "while True: pass").is(200, "rung: timed out after 1ms")
	limited(api.Limits{OutputBytes: 1024}).exec("py", "while True: print('x' * 999)").is(200, "rung: printed too much", "left out")
	ann.exec("py", "raise SystemExit(3)").is(200, "rung: exited with code 3")
	ann.exec("py", "").is(200, "was not run: code: is missing")
	ann.send("POST /exec", strings.NewReader(`{"code": "import sys; print(sys.argv[1:])", "args": ["a b"]}`)).is(200, "['a b']")
	ann.send("POST /exec", strings.NewReader(`{"code": "1"}`), "X-CodeAPI-Expected-Profile", "stateful").is(200, "stateful code sessions")
	ann.send("POST /exec", strings.NewReader(`{"code": 1}`)).is(400, "code")

	// No earlier file can stop a conversation's later calls.
	gone, big := ref{ID: "V1StGXR8_Z5jdHi6B-myT", Name: "gone", Old: "V1StGXR8_Z5jdHi6B-myT"}, ann.upload("@big", strings.Repeat("x", 2<<20))
	renamed := big
	renamed.Name = "../big"
	limited(api.Limits{WorkspaceMB: 1}).exec("py", "print(open('a/b').read())",
		gone, big, renamed, ann.upload("@a", ""), ann.upload("@a/b", "earlier"), ann.upload("@a/b", "later"),
	).is(200, `"stdout":"later\n"`, "may have expired", "doesn't fit", "its name holds", "clashes")

	shared := ann.with(s.Tenant(t, api.TenantRequest{Name: "shared", Tenancy: api.TenancyMulti}, api.KeyRequest{}))
	shared.exec("py", "print(1)").is(200, `"stdout":"1\n"`)
	shared.exec("py", "print(1)", shared.upload("@a", "private")).is(200, `"stdout":""`, "was not run: no allowed rung", "microvm")
	shared.exec("bash", "echo 1").is(200, `"stdout":""`, "was not run", "microvm")
}

func largestFile(t *testing.T, s *servertest.Server) {
	ann, content := newApp(t, s, "large", nil), strings.Repeat("\x00\xff\r\n--"+strings.Repeat("x", 1018), 150<<10)
	file := ann.upload("@large.bin", content)
	const sum = "import zlib\nf, crc = open('/mnt/data/large.bin', 'rb'), 0\nwhile piece := f.read(2**20): crc = zlib.crc32(piece, crc)\nprint(crc)"
	ann.exec("py", sum, file).is(200, fmt.Sprintf(`"stdout":"%d\n"`, crc32.ChecksumIEEE([]byte(content))))
	if ann.send("GET /download/"+file.path(), nil).is(200).body != content {
		t.Error("the download differs")
	}
}

func quota(t *testing.T, s *servertest.Server) {
	ann := newApp(t, s, "thrifty", nil)
	must(s.Admin.PatchTenant(t.Context(), "thrifty", api.TenantRequest{Quotas: &api.Quotas{RequestsPerMinute: 1}}))
	// Whichever minute they fall in, a request that is let in is done whole.
	for _, send := range []func() answer{
		func() answer { return ann.exec("py", "for n in 'abc': open(n, 'w').close()") },
		func() answer { return ann.post("/upload/batch", form("@a", "", "@b", "", "@c", "")) },
	} {
		until(t, "a call was refused", func() bool {
			got := send()
			if got.status == 429 {
				got.is(429, `"error":"rate_limited"`, `"retry_after_seconds":`)
			} else {
				got.is(200, `name":"c"`)
			}
			return got.status == 429
		})
	}
}
