package server

import (
	"path/filepath"

	"github.com/rung/rung/dispatch"
	"github.com/rung/rung/image"
)

// offerPackages gives nil if they are off.
func (n *Node) offerPackages(images *image.Store) (*dispatch.Packages, error) {
	offer, err := n.Settings.Packages.Offer(filepath.Join(n.Settings.CacheDir, "packages"))
	if offer == nil {
		return nil, err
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
