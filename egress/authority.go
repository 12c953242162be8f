package egress

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"math/big"
	"net"
	"sync"
	"time"
)

const (
	maxLeaves = 1024
	// A leaf is served for leafReuse, and is valid for leafMargin either side of its making, since a guest's clock may be off.
	leafReuse  = 24 * time.Hour
	leafMargin = 7 * 24 * time.Hour
)

// authority is the CA that sandboxes with secrets trust. Only its certificate enters one.
type authority struct {
	key         *ecdsa.PrivateKey
	certificate *x509.Certificate
	pem         []byte
	leafKey     *ecdsa.PrivateKey

	mu     sync.Mutex
	leaves map[string]issued
}

type issued struct {
	*tls.Certificate
	at time.Time
}

// newAuthority gives the same CA for the same key, so a paused session still trusts it after a restart.
func newAuthority(master masterKey) (*authority, error) {
	a := &authority{leaves: map[string]issued{}, leafKey: sure(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))}
	// About one in 2^32 of such numbers isn't a key.
	for attempt := byte(0); a.key == nil; attempt++ {
		a.key, _ = ecdsa.ParseRawPrivateKey(elliptic.P256(), master.derive("certificate authority", []byte{attempt}, 32))
	}
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1),
		Subject:      pkix.Name{Organization: []string{"Rung"}, CommonName: fmt.Sprintf("Rung sandbox CA %x", master.derive("authority name", nil, 4))},
		NotBefore:    time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC), NotAfter: time.Date(2120, 1, 1, 0, 0, 0, 0, time.UTC),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}
	// With no source of randomness, the signature is deterministic.
	der, err := x509.CreateCertificate(nil, template, template, a.key.Public(), a.key)
	if err == nil {
		a.certificate, err = x509.ParseCertificate(der)
	}
	if err != nil {
		return nil, fmt.Errorf("make the sandboxes' CA: %w", err)
	}
	a.pem = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	return a, nil
}

// leaf returns a certificate for the target's host.
func (a *authority) leaf(to target) (*tls.Certificate, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := time.Now().Round(0) // The wall clock, which certificates go by.
	if leaf, ok := a.leaves[to.host]; ok && now.Sub(leaf.at).Abs() < leafReuse {
		return leaf.Certificate, nil
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{Organization: []string{"Rung"}},
		NotBefore: now.Add(-leafMargin), NotAfter: now.Add(leafMargin),
		BasicConstraintsValid: true, KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if address, ok := to.literal(); ok {
		template.IPAddresses = []net.IP{address.AsSlice()}
	} else {
		template.DNSNames = []string{to.host}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.certificate, a.leafKey.Public(), a.key)
	if err != nil {
		return nil, err
	}
	if len(a.leaves) >= maxLeaves {
		clear(a.leaves)
	}
	leaf := &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: a.leafKey}
	a.leaves[to.host] = issued{leaf, now}
	return leaf, nil
}
