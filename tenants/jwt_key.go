package tenants

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"strings"

	"github.com/golang-jwt/jwt/v5"

	"github.com/rung/rung/api"
	"github.com/rung/rung/store"
)

const (
	// maxKeysPerKID bounds the signatures that one token can make a node check.
	maxKeysPerKID = 16
	maxClaimBytes = 256
	leastRSABits  = 2048
	mostRSABits   = 4096
)

// verifier is a public key, and the one algorithm that goes with it.
type verifier struct {
	key    crypto.PublicKey
	method jwt.SigningMethod
	// pem is the same however the key was written.
	pem string
}

// verifierOf never quotes the text, which may be a private key given by mistake.
func verifierOf(text string) (v verifier, err error) {
	const field, cure = "jwt.public_key", "give what `openssl pkey -in PRIVATE.pem -pubout` prints"
	block, rest := pem.Decode([]byte(text))
	switch {
	case strings.Contains(text, "PRIVATE KEY"):
		return v, invalid(field, "is a private key, which only the signer may hold; %s", cure)
	case block == nil || len(bytes.TrimSpace(rest)) > 0:
		return v, invalid(field, "isn't one key in PEM; %s", cure)
	case block.Type == "RSA PUBLIC KEY":
		v.key, err = x509.ParsePKCS1PublicKey(block.Bytes)
	default:
		v.key, err = x509.ParsePKIXPublicKey(block.Bytes)
	}
	if err != nil {
		return verifier{}, invalid(field, "isn't an Ed25519 or RSA public key; %s", cure)
	}
	switch key := v.key.(type) {
	case ed25519.PublicKey:
		v.method = jwt.SigningMethodEdDSA
	case *rsa.PublicKey:
		if bits := key.N.BitLen(); bits < leastRSABits || bits > mostRSABits {
			return verifier{}, invalid(field, "has %d bits; use an RSA key of %d to %d, or an Ed25519 key", bits, leastRSABits, mostRSABits)
		}
		v.method = jwt.SigningMethodRS256
	default:
		return verifier{}, invalid(field, "is neither Ed25519 nor RSA; make a pair with `openssl genpkey -algorithm ed25519`")
	}
	der, err := x509.MarshalPKIXPublicKey(v.key)
	v.pem = string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}))
	return v, err
}

// CheckJWT validates a registration, which may be nil.
func CheckJWT(j *api.JWT) error {
	if j == nil {
		return nil
	}
	if max(len(j.KID), len(j.Issuer), len(j.Audience)) > maxClaimBytes {
		return invalid("jwt", "kid, issuer and audience may each have %d bytes; shorten them", maxClaimBytes)
	}
	_, err := verifierOf(j.PublicKey)
	return err
}

// MaskJWT is j as a record may hold it: with the SHA-256 of a public key's PEM, and nothing of any other text.
func MaskJWT(j *api.JWT) *api.JWT {
	if j == nil {
		return nil
	}
	masked := *j
	masked.PublicKey = ""
	if v, err := verifierOf(j.PublicKey); err == nil {
		sum := sha256.Sum256([]byte(v.pem))
		masked.PublicKey = "sha256:" + hex.EncodeToString(sum[:])
	}
	return &masked
}

// newJWT fills in the defaults.
func newJWT(j *api.JWT) *api.JWT {
	if j == nil {
		return nil
	}
	v, _ := verifierOf(j.PublicKey) // CheckJWT reports that.
	return &api.JWT{
		PublicKey: v.pem, KID: cmp.Or(j.KID, api.DefaultJWTKID),
		Issuer: cmp.Or(j.Issuer, api.DefaultJWTIssuer), Audience: cmp.Or(j.Audience, api.DefaultJWTAudience),
	}
}

// checkSignersLocked refuses new keys that would leave in doubt whose a token is, or make that slow to learn.
// replaced is the id of a key that they take over from, or "".
func (r *Registry) checkSignersLocked(replaced string, added ...store.Key) error {
	var known []api.Key
	for _, sharing := range r.byKID {
		for _, live := range sharing {
			if live.ID != replaced {
				known = append(known, live.Key.Key)
			}
		}
	}
	for _, key := range added {
		if key.JWT == nil {
			continue
		}
		sharing := map[string]bool{key.JWT.PublicKey: true}
		for _, other := range known {
			if other.JWT.KID == key.JWT.KID {
				sharing[other.JWT.PublicKey] = true
			}
			if other.JWT.PublicKey == key.JWT.PublicKey && (other.Tenant != key.Tenant || inOffice(other) && inOffice(key.Key)) {
				return invalid("jwt.public_key", "is already registered on %s of the tenant %s, and a token must lead to one key; revoke or rotate that one, or make another pair", other.ID, other.Tenant)
			}
		}
		if len(sharing) > maxKeysPerKID {
			return invalid("jwt.kid", "%d public keys already go by %q; choose another, and give it to LibreChat as CODEAPI_JWT_KID", maxKeysPerKID, key.JWT.KID)
		}
		known = append(known, key.Key)
	}
	return nil
}

func inOffice(key api.Key) bool { return key.ReplacedBy == "" && !expired(key, now()) }
