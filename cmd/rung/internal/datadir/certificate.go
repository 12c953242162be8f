package datadir

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
)

// CertificatePath is the file of the certificates by which this host's clients know a server that speaks TLS.
func (d Dir) CertificatePath() string { return d.join("served.crt") }

// PublishCertificates replaces that file.
func (d Dir) PublishCertificates(certs ...*x509.Certificate) error {
	var text []byte
	for _, cert := range certs {
		text = append(text, encode(cert)...)
	}
	f, err := replace(d.CertificatePath(), string(text), func(*os.File) error { return nil })
	if err != nil {
		return err
	}
	return f.Close()
}

// Vouch accepts only a certificate that the folder's server has published, whoever signed it and whatever it names.
func (d Dir) Vouch(cert *x509.Certificate) error {
	text, err := os.ReadFile(d.CertificatePath())
	if err == nil && !bytes.Contains(text, encode(cert)) {
		err = fmt.Errorf("the server's certificate isn't in %s; look at its log, or set RUNG_URL to a name in the certificate", d.CertificatePath())
	}
	return err
}

func encode(cert *x509.Certificate) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw})
}
