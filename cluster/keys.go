package cluster

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"time"
)

// minKeyBytes is enough that a random key can't be guessed from a record in Redis.
const minKeyBytes = 32

// CheckKey refuses a cluster key that is too short.
func CheckKey(key string) error {
	if len(key) < minKeyBytes {
		return fmt.Errorf("RUNG_CLUSTER_KEY has %d characters, and needs at least %d, the same on every node; make one with `openssl rand -hex 32`", len(key), minKeyBytes)
	}
	return nil
}

// keys are what a node derives from the cluster's key. Every node derives the
// same certificate authority, and has it certify a key pair of its own.
type keys struct {
	records   []byte
	authority *x509.CertPool
	own       tls.Certificate
}

func deriveKeys(secret, name string) (*keys, error) {
	if err := CheckKey(secret); err != nil {
		return nil, err
	}
	material, err := hkdf.Key(sha256.New, []byte(secret), nil, "rung cluster 1", ed25519.SeedSize+sha256.Size)
	if err != nil {
		return nil, err
	}
	signer := ed25519.NewKeyFromSeed(material[:ed25519.SeedSize])
	root := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Rung cluster"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	if root, err = certify(root, signer, root, signer); err != nil {
		return nil, err
	}
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	leaf, err := certify(&x509.Certificate{
		DNSNames: []string{name}, KeyUsage: x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}, private, root, signer)
	if err != nil {
		return nil, err
	}
	k := &keys{records: material[ed25519.SeedSize:], authority: x509.NewCertPool(), own: tls.Certificate{Certificate: [][]byte{leaf.Raw}, PrivateKey: private}}
	k.authority.AddCert(root)
	return k, nil
}

// certify makes a certificate that is valid whatever the nodes' clocks say.
func certify(template *x509.Certificate, subject ed25519.PrivateKey, parent *x509.Certificate, signer ed25519.PrivateKey) (*x509.Certificate, error) {
	template.NotBefore, template.NotAfter = time.Unix(0, 0), time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC)
	der, err := x509.CreateCertificate(rand.Reader, template, parent, subject.Public(), signer)
	if err != nil {
		return nil, fmt.Errorf("making the cluster's certificates: %w", err)
	}
	return x509.ParseCertificate(der)
}

// tls serves either end of a connection. A client names the peer that it expects.
func (k *keys) tls(peer string) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{k.own},
		RootCAs: k.authority, ServerName: peer,
		ClientCAs: k.authority, ClientAuth: tls.RequireAndVerifyClientCert,
	}
}

// seal puts an authentication code in front of data.
func (k *keys) seal(data []byte) []byte {
	mac := hmac.New(sha256.New, k.records)
	mac.Write(data)
	return append(mac.Sum(nil), data...)
}

// open returns what seal was given, if that had the same key.
func (k *keys) open(sealed []byte) ([]byte, bool) {
	if len(sealed) < sha256.Size {
		return nil, false
	}
	data := sealed[sha256.Size:]
	return data, hmac.Equal(k.seal(data), sealed)
}
