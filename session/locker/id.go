package locker

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"regexp"
)

// A bucket's id is its node's home, a random part and a tag, in this many characters. A file's is all random.
const (
	homeChars = 8
	tagChars  = 3
	idChars   = 21
)

// Nowhere is the home of a bucket that was named by a node that has none. It stays empty.
const Nowhere = "000000000000"

var (
	alphabet  = base64.RawURLEncoding
	idPattern = regexp.MustCompile(`^[A-Za-z0-9_-]{21}$`)
)

// NewBucket names an empty bucket of an owner, on the node that has a home as package session makes them.
func NewBucket(home, owner string) string {
	var packed [6]byte
	raw, _ := hex.DecodeString(home)
	copy(packed[:], raw)
	body := alphabet.EncodeToString(packed[:]) + randomID()[:idChars-homeChars-tagChars]
	return body + tag(body, owner)
}

// HomeOf says where a bucket lives, if its id is well formed and was made for this owner. That is no proof of ownership.
func HomeOf(bucket, owner string) (home string, ok bool) {
	if !idPattern.MatchString(bucket) || bucket[idChars-tagChars:] != tag(bucket[:idChars-tagChars], owner) {
		return "", false
	}
	raw, err := alphabet.DecodeString(bucket[:homeChars])
	return hex.EncodeToString(raw), err == nil
}

func tag(body, owner string) string {
	sum := sha256.Sum256([]byte(body + owner))
	return alphabet.EncodeToString(sum[:tagChars])[:tagChars]
}

func randomID() string {
	var b [16]byte
	_, _ = rand.Read(b[:])
	return alphabet.EncodeToString(b[:])[:idChars]
}
