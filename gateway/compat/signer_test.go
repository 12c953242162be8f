package compat

import (
	"slices"
	"testing"
)

func TestATokenHoldsOnlyAsItWasSigned(t *testing.T) {
	fields := []string{"", "a/b é", string(make([]byte, 300))}
	token := NewSigner("secret").Sign("file", fields...)
	other := NewSigner("secret")
	if got, ok := other.Verify("file", token); !ok || !slices.Equal(got, fields) {
		t.Fatalf("another node read %q, %v", got, ok)
	}
	changed := []string{"", token[1:], token[:len(token)-1], token + "A", token + "\n", NewSigner("else").Sign("file", fields...), other.Sign("files", fields...)}
	for i := range token {
		changed = append(changed, token[:i]+string(token[i]^1)+token[i+1:])
	}
	for _, text := range changed {
		if _, ok := other.Verify("file", text); ok {
			t.Errorf("%q passed", text)
		}
	}
	if _, ok := NewSigner("").Verify("file", NewSigner("").Sign("file")); ok {
		t.Error("signers without a secret share a key")
	}
}
