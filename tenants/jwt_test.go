package tenants_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"maps"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tenants"
)

type signer struct {
	key    any
	method jwt.SigningMethod
	kid    string
}

func newSigner() signer {
	_, key, _ := ed25519.GenerateKey(nil)
	return signer{key, jwt.SigningMethodEdDSA, api.DefaultJWTKID}
}

func pemOf(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func (s signer) public() *api.JWT {
	return &api.JWT{PublicKey: pemOf("PUBLIC KEY", must(x509.MarshalPKIXPublicKey(s.key.(crypto.Signer).Public())))}
}

// token has LibreChat's claims, but for the changes. A nil value leaves one out.
func (s signer) token(changes jwt.MapClaims) string {
	at := time.Now().Unix()
	claims := jwt.MapClaims{"iss": "librechat", "aud": "codeapi", "sub": "ann", "tenant_id": "legacy", "iat": at, "nbf": at, "exp": at + 300}
	maps.Copy(claims, changes)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	token := jwt.NewWithClaims(s.method, claims)
	token.Header["kid"] = s.kid
	return must(token.SignedString(s.key))
}

func (f *fixture) register(tenant string, j *api.JWT) (api.Key, error) {
	return f.CreateKey(f.t.Context(), tenant, api.KeyRequest{JWT: j})
}

func (f *fixture) takes(token string, key api.Key) {
	f.t.Helper()
	caller, err := f.AuthenticateToken(token)
	if err != nil || caller.Key.ID != key.ID || caller.Tenant.Name != key.Tenant || *caller.Token != (tenants.Token{Subject: "ann", Realm: "legacy"}) {
		f.t.Errorf("got %+v, %v; want ann with %s", caller, err, key.ID)
	}
}

func (f *fixture) refusesToken(token, why string) {
	f.t.Helper()
	_, err := f.AuthenticateToken(token)
	expect(f.t, err, api.CodeUnauthorized, why)
}

func TestWhatATokenMustBe(t *testing.T) {
	rs := signer{must(rsa.GenerateKey(rand.Reader, 2048)), jwt.SigningMethodRS256, api.DefaultJWTKID}
	synctest.Test(t, func(t *testing.T) {
		f, ed, at := setUp(t), newSigner(), time.Now().Unix()
		f.tenantWithKey("acme")
		key := must(f.register("acme", ed.public()))
		f.takes(rs.token(nil), must(f.register("acme", rs.public())))
		for _, changes := range []jwt.MapClaims{
			nil, {"aud": []string{"other", "codeapi"}}, {"nbf": nil}, {"iat": at + 30, "nbf": at + 30}, {"iat": at - 330, "exp": at - 30},
		} {
			f.another().takes(ed.token(changes), key)
		}
		for why, all := range map[string][]jwt.MapClaims{
			"issuer":      {{"iss": "other"}, {"iss": nil}},
			"audience":    {{"aud": "other"}, {"aud": nil}},
			"sub":         {{"sub": nil}, {"sub": strings.Repeat("a", 257)}},
			"5m0s apart":  {{"exp": nil}, {"iat": nil}, {"exp": at + 301}},
			"valid yet":   {{"iat": at + 31}, {"nbf": at + 31}},
			"has expired": {{"iat": at - 331, "exp": at - 31}},
			"8192 bytes":  {{"pad": strings.Repeat("a", 8192)}},
		} {
			for _, changes := range all {
				f.refusesToken(ed.token(changes), why)
			}
		}
		for _, other := range []signer{
			{jwt.UnsafeAllowNoneSignatureType, jwt.SigningMethodNone, ed.kid},
			{[]byte(ed.public().PublicKey), jwt.SigningMethodHS256, ed.kid},
			{rs.key, jwt.SigningMethodPS256, ed.kid},
		} {
			f.refusesToken(other.token(nil), "EdDSA or RS256")
		}
		f.refusesToken("a.b.c", "isn't a JWT")
		f.refusesToken(newSigner().token(nil), "registered under its kid")
		f.refusesToken(signer{ed.key, ed.method, "other"}.token(nil), "registered under its kid")
		anns, bobs := strings.Split(ed.token(nil), "."), strings.Split(ed.token(jwt.MapClaims{"sub": "bob"}), ".")
		f.refusesToken(anns[0]+"."+bobs[1]+"."+anns[2], "registered under its kid")
	})
}

func TestTenantsShareAKidButNoPublicKey(t *testing.T) {
	f, ours, theirs := setUp(t), newSigner(), newSigner()
	f.tenantWithKey("acme")
	other := f.tenantWithKey("other")
	ourKey, theirKey := must(f.register("acme", ours.public())), must(f.register("other", theirs.public()))
	f.takes(ours.token(nil), ourKey)
	f.takes(theirs.token(nil), theirKey)

	reworded := &api.JWT{PublicKey: "ours\r\n" + strings.ReplaceAll(ours.public().PublicKey, "\n", "\r\n"), KID: "another"}
	for _, tenant := range []string{"acme", "other"} {
		_, err := f.register(tenant, reworded)
		expect(t, err, api.CodeInvalidRequest, "already registered on "+ourKey.ID)
	}
	_, err := f.RotateKey(t.Context(), other.ID, api.RotateRequest{JWT: reworded})
	expect(t, err, api.CodeInvalidRequest, "already registered")

	elsewhere := setUp(t)
	elsewhere.tenantWithKey("third")
	must(elsewhere.register("third", ours.public()))
	_, err = elsewhere.Import(t.Context(), f.file())
	expect(t, err, api.CodeInvalidRequest, "already registered")

	for range 14 {
		must(f.register("other", newSigner().public()))
	}
	late := newSigner()
	_, err = f.register("acme", late.public())
	expect(t, err, api.CodeInvalidRequest, "CODEAPI_JWT_KID")
	late.kid = "own"
	key := must(f.register("acme", &api.JWT{PublicKey: late.public().PublicKey, KID: "own", Issuer: "chat", Audience: "rung"}))
	f.takes(late.token(jwt.MapClaims{"iss": "chat", "aud": "rung"}), key)
}

func TestTokensFollowTheirKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, first, second := setUp(t), newSigner(), newSigner()
		f.tenantWithKey("acme")
		key := must(f.register("acme", first.public()))
		key = must(f.RotateKey(t.Context(), key.ID, api.RotateRequest{OverlapMS: 1000}))
		f.takes(first.token(nil), key)

		elsewhere := setUp(t)
		must(elsewhere.Import(t.Context(), f.file()))
		elsewhere.takes(first.token(nil), key)

		next := must(f.RotateKey(t.Context(), key.ID, api.RotateRequest{OverlapMS: 60_000, JWT: second.public()}))
		f.takes(first.token(nil), key)
		f.takes(second.token(nil), next)
		time.Sleep(time.Minute)
		f.refusesToken(first.token(nil), "key expired")

		work, release := must(f.AuthenticateToken(second.token(nil))).Bind(t.Context())
		defer release()
		expect(t, f.RevokeKey(t.Context(), next.ID), "", "")
		<-work.Done()
		f.refusesToken(second.token(nil), "registered under its kid")
	})
}

func TestWhatMayBeRegistered(t *testing.T) {
	good := newSigner()
	for why, text := range map[string]string{
		"is a private key":   pemOf("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(good.key))),
		"isn't one key":      good.public().PublicKey + good.public().PublicKey,
		"in PEM":             `{"kty":"OKP","d":"secret"}`,
		"isn't an Ed25519":   pemOf("PUBLIC KEY", []byte("nothing")),
		"has 1024 bits":      signer{key: must(rsa.GenerateKey(rand.Reader, 1024))}.public().PublicKey,
		"is neither Ed25519": signer{key: must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))}.public().PublicKey,
	} {
		j := &api.JWT{PublicKey: text}
		expect(t, tenants.CheckJWT(j), api.CodeInvalidRequest, why)
		if masked := tenants.MaskJWT(j); masked.PublicKey != "" {
			t.Errorf("%s: a record would hold %q", why, masked.PublicKey)
		}
	}
}
