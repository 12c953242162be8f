package api

// JWT lets signed tokens stand for a key, where a client sends those in place of its secret.
type JWT struct {
	// PublicKey is in PEM: Ed25519 for EdDSA, or RSA for RS256.
	PublicKey string `json:"public_key"`
	// KID, Issuer and Audience are what a token must state. They default to LibreChat's.
	KID      string `json:"kid,omitempty"`
	Issuer   string `json:"issuer,omitempty"`
	Audience string `json:"audience,omitempty"`
}

// What a JWT has unless it is set.
const (
	DefaultJWTKID      = "lc-codeapi-2026-05"
	DefaultJWTIssuer   = "librechat"
	DefaultJWTAudience = "codeapi"
)
