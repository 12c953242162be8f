package session

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// An id is the prefix, then the home, a random part and a tag, in this many hexadecimal digits.
const (
	idPrefix     = "ses_"
	homeDigits   = 12
	randomDigits = 24
	tagDigits    = 8
)

func newID(home, owner string) string {
	body := home + randomHex(randomDigits)
	return idPrefix + body + tag(body, owner)
}

func randomHex(digits int) string {
	b := make([]byte, digits/2)
	_, _ = rand.Read(b)
	return hex.EncodeToString(b)
}

func tag(body, owner string) string {
	sum := sha256.Sum256([]byte(body + owner))
	return hex.EncodeToString(sum[:tagDigits/2])
}

func isHex(s string, digits int) bool {
	return len(s) == digits && strings.Trim(s, "0123456789abcdef") == ""
}

// HomeOf says where a session lives, if the id is well formed and was made for
// this owner. That is no proof of ownership, which only Record.Owner gives.
func HomeOf(id, owner string) (home string, ok bool) {
	home, ok = HomeOfAny(id)
	if !ok || id[len(id)-tagDigits:] != tag(id[len(idPrefix):len(id)-tagDigits], owner) {
		return "", false
	}
	return home, true
}

// HomeOfAny is HomeOf, whoever the owner is.
func HomeOfAny(id string) (home string, ok bool) {
	digits, ok := strings.CutPrefix(id, idPrefix)
	if !ok || !isHex(digits, homeDigits+randomDigits+tagDigits) {
		return "", false
	}
	return digits[:homeDigits], true
}
