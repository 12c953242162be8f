package settings

import (
	"fmt"
	"strings"
	"time"

	"github.com/rung/rung/dispatch"
	"github.com/rung/rung/image/layers"
	"github.com/rung/rung/internal/hostpattern"
	"github.com/rung/rung/internal/pkgspec"
)

// Packages is the settings of packages on demand. A number left at zero takes package layers's default.
type Packages struct {
	Offered      Switch        `env:"RUNG_PACKAGES" envDefault:"on"`
	PipIndex     Password      `env:"RUNG_PIP_INDEX_URL"`
	NPMRegistry  Password      `env:"RUNG_NPM_REGISTRY"`
	IndexHosts   HostPatterns  `env:"RUNG_PACKAGES_HOSTS"`
	PackageNames pkgspec.Names `env:"RUNG_PACKAGES_ALLOW"`
	LayersMB     Count         `env:"RUNG_PACKAGES_CACHE_MB"`
	LayerMB      Count         `env:"RUNG_PACKAGES_LAYER_MB"`
	LayerAge     time.Duration `env:"RUNG_PACKAGES_MAX_AGE"`
	InstallTime  time.Duration `env:"RUNG_PACKAGES_TIMEOUT"`
}

// Offer lacks Digest, and is nil if packages are off. It keeps its layers in dir.
func (p *Packages) Offer(dir string) (_ *dispatch.Packages, err error) {
	offer := &dispatch.Packages{Names: p.PackageNames, Cache: layers.New(layers.Options{
		Dir: dir, CacheMB: int64(p.LayersMB), LayerMB: int64(p.LayerMB), MaxAge: p.LayerAge, Timeout: p.InstallTime,
	})}
	if offer.Pip, err = dispatch.NewIndex(pkgspec.Pip, string(p.PipIndex), p.IndexHosts); err != nil {
		return nil, fmt.Errorf("RUNG_PIP_INDEX_URL: %w", err)
	}
	if offer.NPM, err = dispatch.NewIndex(pkgspec.NPM, string(p.NPMRegistry), p.IndexHosts); err != nil {
		return nil, fmt.Errorf("RUNG_NPM_REGISTRY: %w", err)
	}
	if !p.Offered {
		offer = nil
	}
	return offer, nil
}

func (p *Packages) check() error {
	_, err := p.Offer("")
	return err
}

// Switch is on or off.
type Switch bool

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Switch) UnmarshalText(text []byte) error {
	switch strings.ToLower(strings.TrimSpace(string(text))) {
	case "on", "true", "1":
		*s = true
	case "off", "false", "0":
		*s = false
	default:
		return fmt.Errorf("%q is neither on nor off", text)
	}
	return nil
}

// HostPatterns is a list of entries such as an egress list has.
type HostPatterns []string

// UnmarshalText implements encoding.TextUnmarshaler.
func (h *HostPatterns) UnmarshalText(text []byte) error {
	for entry := range strings.SplitSeq(string(text), ",") {
		entry = strings.TrimSpace(entry)
		if _, err := hostpattern.Parse(entry); err != nil {
			return fmt.Errorf("%q isn't valid; %w", entry, err)
		}
		*h = append(*h, entry)
	}
	return nil
}
