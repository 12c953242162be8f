package compat

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
)

// Signer makes tokens that carry their own state, so that no node has to keep it.
// Whoever holds one can read its fields, and it never expires unless a field says so.
type Signer struct{ key []byte }

// NewSigner makes a Signer that takes the tokens of any other with the same
// secret. With no secret, it takes only its own.
func NewSigner(secret string) *Signer {
	if secret == "" {
		secret = rand.Text()
	}
	return &Signer{key: mac([]byte(secret), []byte("rung adapter tokens 1"))}
}

// Sign makes a token of letters, digits, - and _, which is good for that purpose alone.
func (s *Signer) Sign(purpose string, fields ...string) string {
	var payload []byte
	for _, field := range fields {
		payload = append(binary.AppendUvarint(payload, uint64(len(field))), field...)
	}
	return s.seal(purpose, payload)
}

func (s *Signer) seal(purpose string, payload []byte) string {
	return base64.RawURLEncoding.EncodeToString(append(mac(mac(s.key, []byte(purpose)), payload), payload...))
}

// Verify gives the fields of a token that Sign made for the purpose.
func (s *Signer) Verify(purpose, token string) (fields []string, ok bool) {
	data, err := base64.RawURLEncoding.DecodeString(token)
	// The texts are compared, since several decode to the same bytes.
	if err != nil || len(data) < sha256.Size || !hmac.Equal([]byte(token), []byte(s.seal(purpose, data[sha256.Size:]))) {
		return nil, false
	}
	for rest := data[sha256.Size:]; len(rest) > 0; {
		length, n := binary.Uvarint(rest)
		fields, rest = append(fields, string(rest[n:][:length])), rest[n:][length:]
	}
	return fields, true
}

func mac(key, data []byte) []byte {
	h := hmac.New(sha256.New, key)
	h.Write(data)
	return h.Sum(nil)
}
