package egress

import (
	"encoding/base64"
	"net/http"
	"strings"
)

// maxHostSecrets bounds the work of masking, which the host does for each byte of a reply.
const maxHostSecrets = 32

// broker readies a request to a host that has secrets. It puts them in, and
// makes sure that the reply will be one in which they can be masked. It
// returns the names of those that it put in.
func (x *exchange) broker(granted pass, secure bool) (swapped []string, _ *verdict) {
	r := x.request
	switch {
	case len(granted.secrets) > maxHostSecrets:
		return nil, unmaskable.because("a host may have %d of a sandbox's secrets; ask for fewer", maxHostSecrets)
	case x.upgrade != "":
		return nil, unmaskable.because("a secret's host can't switch protocols, as to WebSocket, since the secret couldn't be masked there")
	case strings.EqualFold(r.Method, http.MethodTrace) || strings.EqualFold(r.Method, "TRACK"):
		return nil, unmaskable.because("TRACE asks for an echo, and isn't sent to a secret's host")
	}
	// A range could fetch an echo in pieces too short to recognise. HTTP lets the whole be sent instead.
	for _, name := range []string{"Range", "If-Range", "Request-Range"} {
		r.Header.Del(name)
	}
	r.Header.Set("Accept-Encoding", "identity")

	login := nearestLogin(granted.secrets, r.path())
	for i, secret := range granted.secrets {
		switch {
		case secret.authorization.reveal == nil && swap(r.Header, x.gate.grant.Placeholders[secret.Name], secret.Value):
		case i == login && (r.Method == http.MethodGet || r.Method == http.MethodHead):
			r.Header.Set("Authorization", secret.authorization.reveal())
		default:
			continue
		}
		if !secure && (!granted.private || secret.tlsOnly) {
			return nil, secretNeedsTLS.because("the secret %s isn't sent over plain HTTP; use https", secret.Name)
		}
		swapped = append(swapped, secret.Name)
	}
	x.mask = newMask(granted.secrets, &x.gate.forms)
	return swapped, nil
}

// nearestLogin finds the Credential whose path starts most like a request's, or gives -1. An index's files may lie beside its URL.
func nearestLogin(secrets []Secret, path string) int {
	nearest, most := -1, -1
	for i, secret := range secrets {
		shared := 0
		for shared < min(len(path), len(secret.path)) && path[shared] == secret.path[shared] {
			shared++
		}
		if secret.authorization.reveal != nil && shared > most {
			nearest, most = i, shared
		}
	}
	return nearest
}

// swap replaces a placeholder in the values of headers, and inside Basic auth. It reports whether there was one.
func swap(h http.Header, placeholder string, value Value) (found bool) {
	if placeholder == "" {
		return false
	}
	replace := func(text string) (string, bool) {
		// A bound on the copies keeps a short request from growing into a huge one.
		const most = 4
		if !strings.Contains(text, placeholder) || headBytes(h) > 2*maxHeadBytes {
			return text, false
		}
		found = true
		return strings.Replace(text, placeholder, value.reveal(), most), true
	}
	for _, values := range h {
		for i, text := range values {
			values[i], _ = replace(text)
		}
	}
	for i, text := range h["Authorization"] {
		scheme, encoded, _ := strings.Cut(text, " ")
		login, err := base64.StdEncoding.DecodeString(strings.TrimSpace(encoded))
		if err != nil || !strings.EqualFold(scheme, "Basic") {
			continue
		}
		if login, ok := replace(string(login)); ok {
			h["Authorization"][i] = scheme + " " + base64.StdEncoding.EncodeToString([]byte(login))
		}
	}
	return found
}

func headBytes(h http.Header) (n int) {
	for _, values := range h {
		for _, text := range values {
			n += len(text)
		}
	}
	return n
}
