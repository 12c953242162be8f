package librechat_test

import (
	"bytes"
	"crypto"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/rung/rung/api"
	"github.com/rung/rung/internal/servertest"
	"github.com/rung/rung/tiers/tiertest"
)

const mount = "/compat/librechat"

// app sends what LibreChat's source sends. With a signer it is the current generation, and with a key the old.
type app struct {
	t           *testing.T
	base, key   string
	signer      crypto.Signer
	user, realm string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newEd25519() crypto.Signer {
	_, key, _ := ed25519.GenerateKey(nil)
	return key
}

func pemOf(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

// newApp makes a tenant. signer may be nil.
func newApp(t *testing.T, s *servertest.Server, tenant string, signer crypto.Signer) app {
	var key api.KeyRequest
	if signer != nil {
		key.JWT = &api.JWT{PublicKey: pemOf("PUBLIC KEY", must(x509.MarshalPKIXPublicKey(signer.Public())))}
	}
	return app{t: t, base: s.URL + mount + "/v1", key: s.Tenant(t, api.TenantRequest{Name: tenant}, key), signer: signer, user: "ann", realm: "legacy"}
}

func (a app) as(user string) app          { a.user = user; return a }
func (a app) with(key string) app         { a.key, a.signer = key, nil; return a }
func (a app) at(s *servertest.Server) app { a.base = s.URL + mount + "/v1"; return a }

func (a app) token() string {
	now, method := time.Now().Unix(), jwt.SigningMethod(jwt.SigningMethodEdDSA)
	if _, ok := a.signer.(*rsa.PrivateKey); ok {
		method = jwt.SigningMethodRS256
	}
	token := jwt.NewWithClaims(method, jwt.MapClaims{"iss": "librechat", "aud": "codeapi", "sub": a.user, "tenant_id": a.realm, "iat": now, "nbf": now, "exp": now + 300})
	token.Header["kid"] = api.DefaultJWTKID
	return must(token.SignedString(a.signer))
}

type answer struct {
	*testing.T
	status int
	header http.Header
	body   string
}

func (a app) send(route string, body io.Reader, headers ...string) answer {
	method, path, _ := strings.Cut(route, " ")
	r := must(http.NewRequestWithContext(a.t.Context(), method, a.base+path, body))
	if a.signer != nil {
		r.Header.Set("Authorization", "Bearer "+a.token())
	} else if a.key != "" {
		r.Header.Set("X-API-Key", a.key)
	}
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	// A refused upload ends its connection, which mustn't be the next call's.
	r.Close = true
	reply, err := (&http.Client{Timeout: 2 * tiertest.Patience}).Do(r)
	if err != nil {
		a.t.Fatal(err)
	}
	defer reply.Body.Close()
	return answer{a.t, reply.StatusCode, reply.Header, string(must(io.ReadAll(reply.Body)))}
}

func (a answer) is(status int, words ...string) answer {
	a.Helper()
	if a.status != status || slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(a.body, w) }) {
		a.Fatalf("got %d %.1000s, want %d with %q", a.status, a.body, status, words)
	}
	return a
}

func decoded[T any](a answer) (value T) {
	a.Helper()
	must(0, json.Unmarshal([]byte(a.is(http.StatusOK).body), &value))
	return value
}

// form takes names and values in turn. A name that begins with @ is a file's.
func form(parts ...string) io.Reader {
	var pieces []string
	for pair := range slices.Chunk(parts, 2) {
		name := `"` + pair[0] + `"`
		if file, ok := strings.CutPrefix(pair[0], "@"); ok {
			name = `"file"; filename="` + file + `"`
		}
		pieces = append(pieces, "--B0undary\r\nContent-Disposition: form-data; name="+name+"\r\n\r\n", pair[1], "\r\n")
	}
	return strings.NewReader(strings.Join(append(pieces, "--B0undary--\r\n"), ""))
}

func (a app) post(path string, body io.Reader) answer {
	return a.send("POST "+path, body, "Content-Type", "multipart/form-data; boundary=B0undary", "User-Id", a.user)
}

type ref struct {
	ID         string `json:"id"`
	Name       string `json:"name"`
	Old        string `json:"session_id,omitempty"`
	Current    string `json:"storage_session_id,omitempty"`
	Kind       string `json:"kind,omitempty"`
	ResourceID string `json:"resource_id,omitempty"`
	Inherited  bool   `json:"inherited,omitempty"`
}

func (r ref) bucket() string { return max(r.Old, r.Current) }
func (r ref) path() string   { return r.bucket() + "/" + r.ID }
func (r ref) object() string { return fmt.Sprintf("/sessions/%s/objects/%s", r.bucket(), r.ID) }

// upload reads only its own generation's name for the bucket.
func (a app) upload(parts ...string) ref {
	a.t.Helper()
	got := decoded[struct {
		ref
		Files []struct{ FileID, Filename string }
	}](a.post("/upload", form(parts...)).is(http.StatusOK, `"message":"success"`))
	if got.ID, got.Name = got.Files[0].FileID, got.Files[0].Filename; a.signer == nil {
		got.Current = ""
	} else {
		got.Old = ""
	}
	return got.ref
}

type ran struct {
	SessionID      string `json:"session_id"`
	Stdout, Stderr string
	Files          []ref
}

func (a app) exec(lang, code string, files ...ref) answer {
	return a.send("POST /exec", bytes.NewReader(must(json.Marshal(map[string]any{"lang": lang, "code": code, "user_id": a.user, "files": files}))))
}

// audited waits for a record of the tenant's, given as its action, user and outcome.
func audited(t *testing.T, s *servertest.Server, tenant, want string) api.AuditRecord {
	t.Helper()
	var found api.AuditRecord
	until(t, "the audit has "+want, func() bool {
		return slices.ContainsFunc(must(s.Admin.Audit(t.Context(), api.AuditQuery{Tenant: tenant, Limit: 1000})).Records, func(r api.AuditRecord) bool {
			found = r
			return strings.TrimSpace(r.Action+" "+r.User+" "+r.Outcome) == want
		})
	})
	return found
}

func until(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(tiertest.Patience); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("it never happened that %s", what)
		}
	}
}
