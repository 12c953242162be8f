package mcp

import (
	"crypto/tls"
	"net/http"
	"testing"
)

func TestPagesAndReboundNamesAreRefused(t *testing.T) {
	const here, afar = "127.0.0.1:5000", "192.0.2.7:5000"
	for _, c := range []struct {
		peer, host, origin, forwarded string
		ok                            bool
	}{
		{here, "127.0.0.1:8080", "", "", true},
		{"[::1]:5000", "[::1]:8080", "", "", true},
		{here, "LocalHost", "http://localhost", "", true},
		{here, "host.docker.internal:8080", "", "", true},
		{here, "localhost", "vscode-file://vscode-app", "", true},
		{afar, "rung:8080", "", "", true},
		{here, "rung.example", "", "192.0.2.7", true},
		{here, "rung.example", "https://rung.example", "192.0.2.7", true},
		{here, "evil.example", "", "", false},
		{here, "localhost.evil.example", "", "", false},
		{here, "evil.example", "http://evil.example", "192.0.2.7", false},
		{afar, "evil.example", "http://evil.example", "", false},
		{here, "localhost", "https://evil.example", "", false},
		{here, "localhost:8080", "http://localhost:3000", "", false},
		{here, "localhost", "null", "", false},
	} {
		r := &http.Request{RemoteAddr: c.peer, Host: c.host, Header: http.Header{"Origin": {c.origin}, "X-Forwarded-For": {c.forwarded}}}
		if err := checkSite(r); (err == nil) != c.ok {
			t.Errorf("%+v gave %v", c, err)
		}
	}
	if err := checkSite(&http.Request{RemoteAddr: here, Host: "rung.example", TLS: &tls.ConnectionState{}}); err != nil {
		t.Errorf("under TLS a name can't be rebound, and yet: %v", err)
	}
}
