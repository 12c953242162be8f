// Package layers installs packages in a throwaway sandbox, and keeps the result
// as a layer for other sandboxes to mount. Nothing of one is unpacked on the host.
package layers

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/internal/cachedir"
	"github.com/rung/rung/internal/pkgspec"
)

// Options configure a Cache. A number left at zero takes its default.
type Options struct {
	// Dir is made when it is first needed. Several processes may share it.
	Dir string
	// CacheMB bounds all layers together, and LayerMB each one.
	CacheMB, LayerMB int64
	// MaxAge is how long a layer serves before its packages are installed again.
	MaxAge time.Duration
	// Timeout bounds an install, with all its waiting.
	Timeout time.Duration
}

// Cache holds layers. It is safe for concurrent use, and has nothing to close.
type Cache struct {
	o Options

	mu      sync.Mutex
	flights map[string]*flight
}

// New returns a Cache.
func New(o Options) *Cache {
	o.CacheMB, o.MaxAge, o.Timeout = cmp.Or(o.CacheMB, 10<<10), cmp.Or(o.MaxAge, 24*time.Hour), cmp.Or(o.Timeout, 10*time.Minute)
	o.LayerMB = min(cmp.Or(o.LayerMB, 1<<10), o.CacheMB)
	return &Cache{o: o, flights: map[string]*flight{}}
}

// Options has the defaults filled in.
func (c *Cache) Options() Options { return c.o }

// Key is all that a layer depends on.
type Key struct {
	// Owner is the tenant's, and Image a digest.
	Owner, Image string
	// Index names where the packages come from.
	Index    string
	Packages pkgspec.List
}

// Build writes a layer's tar, and returns the room that it takes once unpacked.
type Build func(ctx context.Context, tar io.Writer) (room int64, err error)

func (c *Cache) path(key Key) string {
	parts := []string{magic, key.Owner, key.Image, key.Index}
	for _, s := range key.Packages {
		parts = append(parts, s.String())
	}
	// The owner has a hash to itself, so that no choice of packages can collide with another's layer.
	return filepath.Join(c.o.Dir, cachedir.Key(key.Owner)+"-"+cachedir.Key(parts...)+layerSuffix)
}

// Find returns a layer of any age, or nil. The caller closes it.
func (c *Cache) Find(key Key) *Layer { return open(c.path(key)) }

// fresh returns a layer that hasn't expired, or nil.
func (c *Cache) fresh(path string) *Layer {
	l := open(path)
	if l != nil && time.Since(l.Made).Abs() >= c.o.MaxAge {
		l.Close()
		return nil
	}
	return l
}

// make builds a layer, unless another process does so first.
func (c *Cache) make(ctx context.Context, path string, build Build) (*Layer, error) {
	if err := os.MkdirAll(c.o.Dir, 0o700); err != nil {
		return nil, err
	}
	unlock, err := cachedir.Lock(ctx, path+".lock")
	if err != nil {
		return nil, err
	}
	defer unlock()
	// At worst two processes then build one layer, each in a file of its own.
	defer func() { _ = os.Remove(path + ".lock") }()
	if l := c.fresh(path); l != nil {
		return l, nil
	}
	l, err := create(ctx, path, build)
	if err == nil {
		c.evict(filepath.Base(path))
	}
	return l, err
}

// evict removes the least lately used layers until the rest fit, and what a dead process left.
// A run that has a layer open keeps it.
func (c *Cache) evict(spare string) {
	const abandoned = 24 * time.Hour
	entries, _ := os.ReadDir(c.o.Dir) // The next install tries again.
	var layers []os.FileInfo
	var total int64
	for _, entry := range entries {
		switch info, err := entry.Info(); {
		case err != nil:
		case strings.HasSuffix(info.Name(), layerSuffix):
			layers, total = append(layers, info), total+(info.Size()+page-1)/page*page
		case time.Since(info.ModTime()) > c.o.Timeout+abandoned:
			_ = os.Remove(filepath.Join(c.o.Dir, info.Name()))
		}
	}
	slices.SortFunc(layers, func(a, b os.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	for _, info := range layers {
		if total > c.o.CacheMB<<20 && info.Name() != spare {
			_ = os.Remove(filepath.Join(c.o.Dir, info.Name()))
			total -= (info.Size() + page - 1) / page * page
		}
	}
}

func failed(format string, args ...any) error {
	return api.Errorf(api.CodeInstallFailed, "packages: %s", fmt.Sprintf(format, args...))
}
