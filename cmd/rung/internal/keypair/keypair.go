// Package keypair reads the server's certificate and key from their files, and follows their renewals.
package keypair

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

const (
	// period is how often the files are read. Comparing content sees every way of replacing them.
	period = 2 * time.Second
	// reminder is how often a fault that lasts is logged again.
	reminder     = time.Hour
	maxFileBytes = 1 << 20

	certSetting, keySetting = "RUNG_TLS_CERT_FILE", "RUNG_TLS_KEY_FILE"
)

// Files is a pair of PEM files, and the last good pair that they held.
type Files struct {
	cert, key string
	current   atomic.Pointer[tls.Certificate]
}

// Open reads the files. Its error names the setting at fault.
func Open(certFile, keyFile string) (*Files, error) {
	f := &Files{cert: certFile, key: keyFile}
	pair, err := f.load()
	if err != nil {
		return nil, err
	}
	f.current.Store(pair)
	return f, nil
}

// Current is the pair to serve. Its Leaf is set.
func (f *Files) Current() *tls.Certificate { return f.current.Load() }

// Follow takes up each good renewal until ctx ends. It calls before with one that is about to be served.
func (f *Files) Follow(ctx context.Context, log *slog.Logger, before func(next *x509.Certificate)) {
	var seen, told string
	var toldAt time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(period):
		}
		old := f.Current()
		pair, err := f.load()
		if err == nil {
			if seen, told = "", ""; !slices.EqualFunc(pair.Certificate, old.Certificate, bytes.Equal) {
				before(pair.Leaf)
				f.current.Store(pair)
				log.Info("serving the renewed TLS certificate", "expires", stamp(pair.Leaf.NotAfter))
			}
			continue
		}
		// Two files aren't replaced at one moment, so a fault counts once it is seen twice.
		if fault := err.Error(); fault != seen {
			seen = fault
		} else if fault != told || time.Since(toldAt) >= reminder {
			told, toldAt = fault, time.Now()
			log.Error("the TLS files can't be used; still serving the pair that was read before", "error", err, "expires", stamp(old.Leaf.NotAfter))
		}
	}
}

func (f *Files) load() (*tls.Certificate, error) {
	certPEM, certErr := read(certSetting, f.cert)
	keyPEM, keyErr := read(keySetting, f.key)
	if err := errors.Join(certErr, keyErr); err != nil {
		return nil, err
	}
	if err := checkChain(certPEM); err != nil {
		return nil, fmt.Errorf("%s: %s %w", certSetting, f.cert, err)
	}
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	switch {
	case err == nil:
		return &pair, nil
	case bytes.Contains(keyPEM, []byte("ENCRYPTED")):
		return nil, fmt.Errorf("%s: %s has a passphrase; write a copy without one, with `openssl pkey`", keySetting, f.key)
	case strings.Contains(err.Error(), "does not match"):
		return nil, fmt.Errorf("%s: %s isn't the key of the first certificate in %s; name its own key, and put the server's certificate before its chain", keySetting, f.key, f.cert)
	}
	return nil, fmt.Errorf("%s: %s holds no usable private key (%w); it must be PEM", keySetting, f.key, err)
}

func read(setting, path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err == nil && (!info.Mode().IsRegular() || info.Size() > maxFileBytes) {
		return nil, fmt.Errorf("%s: %s isn't a regular file of at most 1 MiB; name the PEM file itself", setting, path)
	}
	var content []byte
	if err == nil {
		content, err = os.ReadFile(path)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w; name a file that user %d can read", setting, err, os.Geteuid())
	}
	return content, nil
}

// checkChain refuses what no client would accept. Its error goes on from the file's name.
func checkChain(text []byte) error {
	var chain []*x509.Certificate
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			cert, err := x509.ParseCertificate(block.Bytes)
			if err != nil {
				return fmt.Errorf("holds a damaged certificate (%w); write it again", err)
			}
			chain = append(chain, cert)
		}
	}
	switch now := time.Now(); {
	case len(chain) != bytes.Count(text, []byte("-----BEGIN CERTIFICATE-----")):
		return errors.New("holds a certificate that is cut short; write it again")
	case len(chain) == 0:
		return errors.New("holds no certificate; it must be PEM, with the server's certificate and then its chain")
	case now.After(chain[0].NotAfter):
		return fmt.Errorf("expired at %s; renew it", stamp(chain[0].NotAfter))
	case now.Before(chain[0].NotBefore):
		return fmt.Errorf("isn't valid until %s; check this host's clock", stamp(chain[0].NotBefore))
	case len(chain[0].DNSNames)+len(chain[0].IPAddresses) == 0:
		return errors.New("names no host in its first certificate; put the server's first, and give it a subjectAltName")
	}
	return nil
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// Host is a name or address that the certificate is valid for: local, if that is one.
func Host(cert *x509.Certificate, local string) string {
	switch {
	case cert.VerifyHostname(local) == nil:
		return local
	case len(cert.DNSNames) > 0:
		return strings.Replace(cert.DNSNames[0], "*", "rung", 1)
	}
	return cert.IPAddresses[0].String()
}
