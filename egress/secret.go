package egress

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/url"
	"strings"

	"github.com/rung/rung/api"
)

const (
	// A shorter value would turn up in replies by chance, and be masked there.
	minValueBytes = 8
	maxValueBytes = 8 << 10

	placeholderPrefix = "rung-placeholder-"
	redacted          = "[secret]"
)

// Secret is a value, and the only hosts that may be sent it.
type Secret struct {
	Name  string
	Hosts []string
	Value Value

	// authorization, if set, is sent as that header, with no placeholder.
	authorization Value
	// path and tlsOnly come from the URL that such a login was given with.
	path    string
	tlsOnly bool
}

// Value can't be printed, logged or marshalled. It is kept in a closure, where reflection doesn't find it either.
type Value struct{ reveal func() string }

func hide(text string) Value { return Value{func() string { return text }} }

// Format implements fmt.Formatter.
func (Value) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, redacted) }

// LogValue implements slog.LogValuer.
func (Value) LogValue() slog.Value { return slog.StringValue(redacted) }

// MarshalText always fails.
func (Value) MarshalText() ([]byte, error) {
	return nil, errors.New("a secret's value can't be marshalled")
}

// Credential is the operator's login to a host, such as a package index. The
// proxy adds it to every GET and HEAD there, so the program needs no placeholder,
// and can't publish with it. It is sent as Basic auth, or with no user as a Bearer token.
func Credential(hosts []string, user, password string) (Secret, error) {
	token, scheme := password, "Bearer "
	if user != "" {
		token, scheme = base64.StdEncoding.EncodeToString([]byte(user+":"+password)), "Basic "
	}
	if token == "" || !printable(token) {
		return Secret{}, errors.New("a token must be printable ASCII, and not empty")
	}
	// A short password may be a word in the packages themselves, where a mask would break their hashes.
	const unmistakable = 20
	masked := scheme + token
	if len(password) >= unmistakable && printable(password) {
		masked = password
	} else if user != "" && len(token) >= minValueBytes {
		masked = token
	}
	return Secret{Name: "(credential)", Hosts: hosts, Value: hide(masked), authorization: hide(scheme + token)}, nil
}

// At ties a Credential to its URL. With https it is never sent in the clear, even
// to a private host. Of several on one host, a request gets the one with the nearest path.
func (s Secret) At(u *url.URL) Secret {
	s.path, s.tlsOnly = u.EscapedPath(), u.Scheme != "http"
	return s
}

// NewPlaceholders makes what a sandbox gets in place of each secret, by name.
// They are random, and mean something only to a Gate whose Grant lists them.
func NewPlaceholders(names []string) map[string]string {
	placeholders := make(map[string]string, len(names))
	for _, name := range names {
		placeholders[name] = placeholderPrefix + strings.ToLower(rand.Text())
	}
	return placeholders
}

func checkValue(value string) error {
	switch {
	case len(value) < minValueBytes || len(value) > maxValueBytes:
		return api.Errorf(api.CodeInvalidRequest, "value: must be %d to %d bytes; a shorter one can't be masked in replies", minValueBytes, maxValueBytes)
	case !printable(value) || strings.TrimSpace(value) != value:
		return api.Errorf(api.CodeInvalidRequest, "value: must fit in an HTTP header: one line of printable ASCII, with no space at either end")
	}
	return nil
}

func printable(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
}
