package main

import (
	"crypto/tls"
	"strings"
	"syscall"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/internal/certtest"
)

func TestTLSFromFiles(t *testing.T) {
	t.Parallel()
	s, authority := newShell(t), certtest.New()
	first, renewed := authority.Issue("rung.test"), authority.Issue("localhost")
	s.write("ca.pem", authority.Cert)
	s.write("cert.pem", first.Cert)
	s.write("key.pem", renewed.Key)
	s = s.with("RUNG_TLS_CERT_FILE=cert.pem", "RUNG_ADMIN_KEY=the-admin-key")
	s.rung("serve").exits(1, "RUNG_TLS_KEY_FILE", "set both")
	s = s.with("RUNG_TLS_KEY_FILE=key.pem")
	s.rung("serve").exits(1, "RUNG_TLS_KEY_FILE: key.pem isn't the key of")

	s.write("key.pem", first.Key)
	server := s.serve()
	address := strings.TrimPrefix(s.url(), "https://")
	// The key's timeouts are the defaults, so the greeting's line is sent where nothing runs.
	line := strings.Replace(server.curlLine(), "/run ", "/explain ", 1)
	if got := decode[api.Explanation](s.exec("sh", "-c", line)); got.Tier != api.Wasm || !strings.Contains(line, " https://rung.test:") {
		t.Errorf("%s\ngave %+v", line, got)
	}
	s.piping("print(1+1)").run("-").exits(0).prints("2\n")
	s.with("RUNG_URL=http://"+address).rung("capacity").exits(1, "use https://")

	s.write("cert.pem", renewed.Cert)
	if !server.until(func() bool { return strings.Contains(string(server.log.bytes()), "still serving") }) {
		t.Fatal("the server ended")
	}
	must(tls.Dial("tcp", address, authority.Client("rung.test"))).Close()
	s.write("key.pem", renewed.Key)
	if !server.until(func() bool { return strings.Contains(string(server.log.bytes()), "serving the renewed") }) {
		t.Fatal("the server ended")
	}
	s.rung("capacity").exits(0, "wasm")

	remote := s.with("RUNG_URL=https://" + strings.Replace(address, "127.0.0.1", "localhost", 1))
	remote.rung("capacity").exits(1, "RUNG_CA_FILE")
	remote.with("RUNG_CA_FILE=key.pem").rung("capacity").exits(1, "holds no certificate")
	remote.with("RUNG_CA_FILE=ca.pem").rung("capacity").exits(0, "wasm")

	folder := shell{t: t, dir: s.data}
	folder.write("served.crt", first.Cert)
	s.rung("capacity").exits(1, "certificate isn't in")
	server.stop(syscall.SIGTERM).exits(0)
}
