// Package certtest is a private certificate authority for tests.
package certtest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// Pair is a certificate and its key, as PEM.
type Pair struct{ Cert, Key string }

// Current is the pair as crypto/tls takes it.
func (p Pair) Current() *tls.Certificate {
	return new(must(tls.X509KeyPair([]byte(p.Cert), []byte(p.Key))))
}

// Authority is the pair that signs others.
type Authority struct{ Pair }

// New makes an authority that is valid on the real clock and on testing/synctest's.
func New() Authority {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "a test's authority"}, NotBefore: time.Unix(0, 0), NotAfter: time.Now().AddDate(100, 0, 0),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	return Authority{sign(template, nil)}
}

// Issue makes a server's pair that is valid from a day ago, for a month.
func (a Authority) Issue(hosts ...string) Pair {
	return a.IssueAt(time.Now().AddDate(0, 0, -1), hosts...)
}

// IssueAt makes one that is valid for 30 days from start.
func (a Authority) IssueAt(start time.Time, hosts ...string) Pair {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "a test's server"}, NotBefore: start, NotAfter: start.Add(30 * 24 * time.Hour),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return sign(template, a.Current())
}

// Client trusts this authority alone, and expects host.
func (a Authority) Client(host string) *tls.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(a.Cert))
	return &tls.Config{RootCAs: roots, ServerName: host, MinVersion: tls.VersionTLS12}
}

// sign has the certificate sign itself if signer is nil.
func sign(template *x509.Certificate, signer *tls.Certificate) Pair {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	if signer == nil {
		signer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	text := func(kind string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	return Pair{
		Cert: text("CERTIFICATE", must(x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey))),
		Key:  text("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(key))),
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
