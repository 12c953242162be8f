package dashboard

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"strings"
	"time"
)

const (
	tokenPrefix = "rung_session_"
	// A session ends idleLife after the page last renewed it, and fullLife after it began.
	idleLife = 12 * time.Hour
	fullLife = 7 * 24 * time.Hour
)

// session is what a token says. No node keeps any state for it.
type session struct{ began, ends time.Time }

// signingKey stretches the admin key, so that a stolen token is a slow way to guess it.
// The salt keeps a forged token from being a way at all: tokens aren't throttled.
func signingKey(adminKey, salt string) []byte {
	if adminKey == "" {
		return nil
	}
	key, _ := pbkdf2.Key(sha256.New, adminKey, []byte("rung dashboard session 1"+salt), 10_000, sha256.Size) // The sizes are valid.
	return key
}

// Accepts reports whether key is a live session's token, which opens what the admin key does.
func (d *Dashboard) Accepts(key string) bool {
	_, ok := d.open(key)
	return ok
}

func (d *Dashboard) seal(s session) string {
	times := binary.BigEndian.AppendUint64(nil, uint64(s.began.Unix()))
	times = binary.BigEndian.AppendUint64(times, uint64(s.ends.Unix()))
	mac := hmac.New(sha256.New, d.signingKey)
	mac.Write(times)
	return tokenPrefix + base64.RawURLEncoding.EncodeToString(mac.Sum(times))
}

func (d *Dashboard) open(token string) (session, bool) {
	encoded, ok := strings.CutPrefix(token, tokenPrefix)
	if !ok || d.signingKey == nil {
		return session{}, false
	}
	data, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil || len(data) != 16+sha256.Size {
		return session{}, false
	}
	s := session{time.Unix(int64(binary.BigEndian.Uint64(data)), 0), time.Unix(int64(binary.BigEndian.Uint64(data[8:])), 0)}
	return s, hmac.Equal([]byte(token), []byte(d.seal(s))) && d.now().Before(s.ends)
}

// extend returns the session that began then, as of now.
func (d *Dashboard) extend(began time.Time) session {
	return session{began, began.Add(min(d.now().Sub(began)+idleLife, fullLife))}
}
