package cli

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"

	"github.com/rung/rung/cmd/rung/internal/datadir"
)

// localTransport uses no proxy. Under TLS it knows the server by its very
// certificate, which seldom names the address that it is called at here.
func localTransport(dir datadir.Dir) *http.Transport {
	return &http.Transport{TLSClientConfig: &tls.Config{
		MinVersion:         tls.VersionTLS12,
		InsecureSkipVerify: true, // VerifyConnection takes its place.
		VerifyConnection:   func(state tls.ConnectionState) error { return dir.Vouch(state.PeerCertificates[0]) },
	}}
}

// trustingTransport trusts the authorities in a file, and not the system's.
func trustingTransport(file string) (*http.Transport, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("RUNG_CA_FILE: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("RUNG_CA_FILE: %s holds no certificate; it must be PEM", file)
	}
	return &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: roots}}, nil
}
