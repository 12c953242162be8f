package server

import (
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"

	"github.com/rung/rung/dispatch"
	"github.com/rung/rung/image"
)

// offerPackages gives nil if they are off.
func (n *Node) offerPackages(images *image.Store) (*dispatch.Packages, error) {
	offer, err := n.Settings.Offer(filepath.Join(n.Settings.CacheDir, "packages"))
	if offer == nil {
		return nil, err
	}
	if file := n.Settings.CAFile; file != "" {
		if offer.CA, err = certificatesIn(file); err != nil {
			return nil, fmt.Errorf("RUNG_EGRESS_CA_FILE: %w", err)
		}
	}
	offer.Digest = func(name string) (string, error) {
		img, err := images.Describe(name)
		if err != nil {
			return "", err
		}
		return img.Digest, nil
	}
	return offer, nil
}

// certificatesIn leaves out all else in a PEM file, such as a key, since sandboxes will read the result.
func certificatesIn(file string) (certificates []byte, _ error) {
	data, err := os.ReadFile(file)
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			certificates = append(certificates, pem.EncodeToMemory(block)...)
		}
	}
	return certificates, err
}
