// Package imagetest gives tests the real default image, from the shared cache.
package imagetest

import (
	"testing"

	"github.com/rung/rung/image"
	"github.com/rung/rung/internal/cachedir"
	"github.com/rung/rung/tiers/tiertest"
)

// Store returns a store that has the default image, built now if need be, and
// no other. Images that the test adds are removed when it ends.
func Store(t testing.TB) *image.Store {
	t.Helper()
	cache, err := cachedir.Default()
	if err != nil {
		t.Fatal(err)
	}
	store := image.Open(cache, t.TempDir())
	if _, err := store.EnsureDefault(t.Context(), func(stage string) { t.Log(stage) }); err != nil {
		tiertest.Missing(t, err)
	}
	t.Cleanup(func() {
		images, _ := store.List()
		for _, img := range images {
			if img.Name != image.Default {
				_ = store.Remove(img.Name)
			}
		}
	})
	return store
}

// Default returns the default image, built now if need be.
func Default(t testing.TB) *image.Image {
	t.Helper()
	img, err := Store(t).Get(image.Default)
	if err != nil {
		t.Fatal(err)
	}
	return img
}
