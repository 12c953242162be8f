package egress

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/store"
	"github.com/rung/rung/tenants"
)

const goldenKey = "0123456789abcdef0123456789abcdef"

var hosts = []string{"api.test", "*.b.test:8443"}

func vaultOn(t *testing.T) (_ *Vault, path string) {
	path = filepath.Join(t.TempDir(), "rung.db")
	s := sure(store.Open(path))
	t.Cleanup(func() { s.Close() })
	return sure(NewVault(goldenKey, sure(tenants.New(s)))), path
}

func callerIn(t *testing.T, v *Vault, name string) *tenants.Caller {
	return &tenants.Caller{Tenant: sure(v.registry.CreateTenant(t.Context(), api.TenantRequest{Name: name}))}
}

func fails(t *testing.T, want string) func(any, error) {
	return func(_ any, err error) {
		t.Helper()
		if api.CodeOf(err) == "" || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), value) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func isTheSecret(t *testing.T, s Secret) {
	t.Helper()
	is(t, fmt.Sprint(s.Name, s.Hosts, s.Value.reveal()), fmt.Sprint("TOKEN", hosts, value))
}

func TestAStoredSecretOpensOnlyAsItWasPut(t *testing.T) {
	v, path := vaultOn(t)
	acme, other, names := callerIn(t, v, "acme"), callerIn(t, v, "other"), []string{"TOKEN"}
	sure(v.Put(t.Context(), "acme", "TOKEN", api.SecretRequest{Value: value, Hosts: hosts}))
	isTheSecret(t, sure(v.Open(acme, names, nil))[0])
	is(t, bytes.Contains(sure(os.ReadFile(path)), []byte(value)), false)
	fails(t, "no secret")(v.Open(other, names, nil))
	fails(t, "another RUNG_SECRETS_KEY")(sure(NewVault(GenerateKey(), v.registry)).Open(acme, names, nil))

	// Whoever can write the store still can't send the value elsewhere.
	stored, _ := v.registry.SealedSecret(acme, "TOKEN")
	sure(v.registry.PutSecret(t.Context(), "other", "TOKEN", hosts, stored.Sealed))
	sure(v.registry.PutSecret(t.Context(), "acme", "MOVED", hosts, stored.Sealed))
	sure(v.registry.PutSecret(t.Context(), "acme", "TOKEN", []string{"evil.test"}, stored.Sealed))
	fails(t, "was changed")(v.Open(other, names, nil))
	fails(t, "was changed")(v.Open(acme, []string{"MOVED"}, nil))
	fails(t, "was changed")(v.Open(acme, names, nil))
}

func TestATokenOpensOnlyForItsTenantUntilItExpires(t *testing.T) {
	v, _ := vaultOn(t)
	acme := callerIn(t, v, "acme")
	sealed := sure(v.Seal("acme", api.SealRequest{Value: value, Hosts: hosts}))
	tokens := map[string]string{"TOKEN": sealed.Token}
	isTheSecret(t, sure(sure(NewVault(goldenKey, nil)).Open(acme, nil, tokens))[0])
	fails(t, "expired")(v.openToken(acme.Owner(), "TOKEN", sealed.Token, sealed.ExpiresAt))
	fails(t, "another tenant")(v.Open(callerIn(t, v, "other"), nil, tokens))
	fails(t, "another RUNG_SECRETS_KEY")(sure(NewVault(GenerateKey(), nil)).Open(acme, nil, tokens))
	fails(t, "isn't a sealed token")(v.Open(acme, nil, map[string]string{"TOKEN": value}))
	fails(t, "needs that variable")(v.Open(acme, nil, map[string]string{"https_proxy": sealed.Token}))
	box := sure(base64.RawURLEncoding.DecodeString(strings.TrimPrefix(sealed.Token, tokenPrefix)))
	for i := range box {
		changed := bytes.Clone(box)
		changed[i] ^= 1
		for _, damaged := range [][]byte{changed, box[:i]} {
			fails(t, "seal it again")(v.Open(acme, nil, map[string]string{"TOKEN": tokenPrefix + base64.RawURLEncoding.EncodeToString(damaged)}))
		}
	}
	is(t, v.registry.DeleteTenant(t.Context(), "acme"), nil)
	fails(t, "another tenant")(v.Open(callerIn(t, v, "acme"), nil, tokens))
}

// These were made by the first version, and every later one must open them.
func TestGoldenSamples(t *testing.T) {
	const (
		stored = "AReeuheuv61O187itgxZG+iKN9SXa6BnZFAwVneTFoRXEU7d6k71cK4tV1ZoD7NeN1W3eShIymQFbe7yW3ZgMnM29fri"
		token  = "rung_sealed_AReeuhd9nhv3KtH5ihAoruo2VCg8EC6hBE7NCumajvE6047MnG8CBKz75ezhUFSQUY6yGiEAOHDy5MUntJSeNV4iTabnONRggX0S0UFoo1CuilLmpUSqgV1vkiSVHzJzDyDF-78m5DSQVfngoB8NVixmBvxWDcxIWcWFGCeUVZBb5iYHTAonsHi3nQFMaG_FKAkepCJL8-ekSk-TLqyx"
		caID   = "CN=Rung sandbox CA 11078525,O=Rung 669201f6981ab5156f5c92c1993127ae98584123"
	)
	v, _ := vaultOn(t)
	acme := callerIn(t, v, "acme")
	sure(v.registry.PutSecret(t.Context(), "acme", "TOKEN", hosts, sure(base64.StdEncoding.DecodeString(stored))))
	isTheSecret(t, sure(v.Open(acme, []string{"TOKEN"}, nil))[0])
	owner := (&tenants.Caller{Tenant: api.Tenant{Name: "acme", CreatedAt: time.Unix(1e9, 0)}}).Owner()
	isTheSecret(t, sure(v.openToken(owner, "TOKEN", token, time.Unix(1e9, 0))))

	ca := sure(New(Options{Vault: v})).authority
	is(t, fmt.Sprintf("%s %x", ca.certificate.Subject, ca.certificate.SubjectKeyId), caID)
	is(t, string(sure(New(Options{Vault: v})).authority.pem), string(ca.pem))
}

func TestBadSecretsAreRefused(t *testing.T) {
	v, _ := vaultOn(t)
	acme := callerIn(t, v, "acme")
	for _, bad := range []string{"", "7 bytes", value + "\n", " " + value, value + "\r\nX: y", value + "é", strings.Repeat("x", maxValueBytes+1)} {
		fails(t, "value: ")(v.Put(t.Context(), "acme", "TOKEN", api.SecretRequest{Value: bad, Hosts: hosts}))
		fails(t, "value: ")(v.Seal("acme", api.SealRequest{Value: bad, Hosts: hosts}))
	}
	sure(v.Put(t.Context(), "acme", "LONGEST", api.SecretRequest{Value: strings.Repeat("x", maxValueBytes), Hosts: hosts}))
	longest := sure(v.Seal("acme", api.SealRequest{Value: strings.Repeat("<", maxValueBytes), Hosts: hosts}))
	is(t, len(sure(v.Open(acme, []string{"LONGEST", "LONGEST"}, map[string]string{"T": longest.Token}))), 2)
	fails(t, "in secrets too")(v.Open(acme, []string{"LONGEST"}, map[string]string{"LONGEST": longest.Token}))
	fails(t, "hosts: ")(v.Seal("acme", api.SealRequest{Value: value}))
	fails(t, "no tenant")(v.Seal("absent", api.SealRequest{Value: value, Hosts: hosts}))
	for _, at := range []time.Time{time.Unix(1, 0), time.Now().AddDate(2, 0, 0)} {
		fails(t, "expires_at: ")(v.Seal("acme", api.SealRequest{Value: value, Hosts: hosts, ExpiresAt: at}))
	}

	var none *Vault
	fails(t, "RUNG_SECRETS_KEY")(none.Put(t.Context(), "acme", "TOKEN", api.SecretRequest{}))
	fails(t, "RUNG_SECRETS_KEY")(none.Seal("acme", api.SealRequest{}))
	fails(t, "RUNG_SECRETS_KEY")(none.Open(acme, []string{"TOKEN"}, nil))
	if _, err := NewVault(goldenKey[1:], nil); err == nil {
		t.Error("a short key was taken")
	}
}

func TestAValueCannotBePrinted(t *testing.T) {
	secret := sure(Credential(hosts, "", value))
	var out bytes.Buffer
	for _, thing := range []any{secret, &secret, secret.Value, struct{ hidden Secret }{secret}, sure(NewVault(value+value, nil))} {
		fmt.Fprintf(&out, "%v %+[1]v %#[1]v %[1]s %[1]q", thing)
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "thing", thing)
		slog.New(slog.NewJSONHandler(&out, nil)).Info("", "thing", thing)
	}
	if _, err := json.Marshal(secret); err == nil || strings.Contains(out.String(), value) || !strings.Contains(out.String(), redacted) {
		t.Errorf("marshalling gave %v, and printing %s", err, &out)
	}
}

func TestLeavesAreReusedAndBounded(t *testing.T) {
	a := sure(newAuthority(masterKey(hide(goldenKey))))
	first := sure(a.leaf(target{host: "a.test"}))
	is(t, sure(a.leaf(target{host: "a.test"})), first)
	a.leaves["a.test"] = issued{first, time.Now().Add(-leafReuse)}
	for i := range maxLeaves {
		a.leaves[fmt.Sprint(i)] = issued{}
	}
	is(t, sure(a.leaf(target{host: "a.test"})) != first && len(a.leaves) <= maxLeaves, true)
}
