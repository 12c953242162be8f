package settings

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/rung/rung/egress"
)

// Egress is the settings of the proxy and its secrets. A number left at zero takes package egress's default.
type Egress struct {
	SecretsKey       Secret        `env:"RUNG_SECRETS_KEY"`
	Proxy            Password      `env:"RUNG_EGRESS_PROXY"`
	NoProxy          string        `env:"RUNG_EGRESS_NO_PROXY"`
	ProxyResolves    bool          `env:"RUNG_EGRESS_PROXY_RESOLVES"`
	CAFile           string        `env:"RUNG_EGRESS_CA_FILE"`
	Connections      Count         `env:"RUNG_EGRESS_CONNECTIONS"`
	NodeConnections  Count         `env:"RUNG_EGRESS_NODE_CONNECTIONS"`
	TotalConnections Count         `env:"RUNG_EGRESS_TOTAL_CONNECTIONS"`
	MB               Count         `env:"RUNG_EGRESS_MB"`
	LinkLifetime     time.Duration `env:"RUNG_EGRESS_LIFETIME"`
	LinkIdle         time.Duration `env:"RUNG_EGRESS_IDLE"`
}

// findProxy takes the upstream proxy from the variables that other programs read, if Rung's own are unset.
func (e *Egress) findProxy() {
	proxy := strings.TrimSpace(cmp.Or(string(e.Proxy), os.Getenv("HTTPS_PROXY"), os.Getenv("https_proxy"), os.Getenv("HTTP_PROXY"), os.Getenv("http_proxy")))
	switch {
	case strings.EqualFold(proxy, "none"):
		proxy = ""
	case proxy != "" && !strings.Contains(proxy, "://"):
		proxy = "http://" + proxy
	}
	e.Proxy, e.NoProxy = Password(proxy), cmp.Or(e.NoProxy, os.Getenv("NO_PROXY"), os.Getenv("no_proxy"))
}

// minSecretsKey is the least length that package egress takes.
const minSecretsKey = 32

func (s *Server) checkEgress() (faults []error) {
	switch key := s.SecretsKey; {
	case key == "":
	case len(key) < minSecretsKey:
		faults = append(faults, fmt.Errorf("RUNG_SECRETS_KEY: it needs at least %d characters; make one with `openssl rand -hex 32`", minSecretsKey))
	case key == s.AdminKey || key == s.MetricsKey || key == s.ClusterKey:
		faults = append(faults, errors.New("RUNG_SECRETS_KEY: it must differ from the admin, metrics and cluster keys, which more hands hold"))
	}
	if s.ProxyResolves && s.Proxy == "" {
		faults = append(faults, errors.New("RUNG_EGRESS_PROXY_RESOLVES: it has no meaning without a proxy; set RUNG_EGRESS_PROXY too, or unset this"))
	}
	return faults
}

// Options lacks the vault and the log. It reads the file of authorities.
func (e *Egress) Options() (egress.Options, error) {
	o := egress.Options{
		Upstream: string(e.Proxy), NoProxy: e.NoProxy, UpstreamResolves: e.ProxyResolves,
		Limits: egress.Limits{
			Open: int64(e.Connections), NodeOpen: int64(e.NodeConnections), Total: int64(e.TotalConnections),
			Bytes: int64(e.MB) << 20, Lifetime: e.LinkLifetime, Idle: e.LinkIdle,
		},
	}
	if e.CAFile == "" {
		return o, nil
	}
	pem, err := os.ReadFile(e.CAFile)
	if err != nil {
		return o, fmt.Errorf("RUNG_EGRESS_CA_FILE: %w", err)
	}
	if o.RootCAs, err = x509.SystemCertPool(); err != nil {
		o.RootCAs = x509.NewCertPool()
	}
	if !o.RootCAs.AppendCertsFromPEM(pem) {
		return o, fmt.Errorf("RUNG_EGRESS_CA_FILE: %s holds no certificate; give a PEM file", e.CAFile)
	}
	return o, nil
}
