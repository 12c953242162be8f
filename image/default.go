package image

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"

	"github.com/rung/rung/image/debian"
	"github.com/rung/rung/image/rootfs"
	"github.com/rung/rung/internal/cachedir"
)

const (
	release = debian.Release
	// revision goes up when the same recipe must give a different image.
	revision = "2"
)

var (
	//go:embed recipe/packages.txt
	recipePackages string
	//go:embed recipe/dpkg.cfg
	recipeDpkg string
	//go:embed recipe/finish.sh
	recipeFinish string

	defaultEntry = "default-" + cachedir.Key(release, revision, runtime.GOARCH, recipePackages, recipeDpkg, recipeFinish)
)

// CheckTools says what the host lacks to build the default image.
func CheckTools() error { return errors.Join(debian.Check(release), rootfs.Check()) }

// Recipe is the same on two nodes that can share a default image.
func Recipe() string { return defaultEntry }

// BeforeBuilding gives fetch the chance to Receive the default image, so that
// EnsureDefault needn't build it. Call it before the store is used.
func (s *Store) BeforeBuilding(fetch func(context.Context)) { s.fetchDefault = fetch }

// EnsureDefault returns the default image, after building it if it is absent
// or damaged. That takes minutes. progress may be nil.
func (s *Store) EnsureDefault(ctx context.Context, progress func(string)) (*Image, error) {
	if img, err := s.Get(Default); err == nil {
		return img, nil
	}
	progress = orSilent(progress)
	progress("preparing the default image")
	if s.fetchDefault != nil {
		s.fetchDefault(ctx)
	}
	err := cachedir.Ensure(ctx, s.entry(defaultEntry), func(dir string) error { return buildDefault(ctx, dir, progress) })
	if err != nil {
		return nil, fmt.Errorf("building the default image: %w", err)
	}
	return s.Get(Default)
}

func buildDefault(ctx context.Context, dir string, progress func(string)) error {
	if err := CheckTools(); err != nil {
		return err
	}
	system := debian.System{Release: release, Packages: strings.Fields(recipePackages), DpkgOptions: strings.Fields(recipeDpkg), Finish: recipeFinish}
	img := &Image{Name: Default, Source: "Debian " + release}
	return img.assemble(ctx, dir, progress, func(tree *rootfs.Tree, scratch string) error {
		// Whichever side fails first stops the other, and is the cause.
		ctx, stop := context.WithCancelCause(ctx)
		defer stop(nil)
		r, w := io.Pipe()
		done := make(chan struct{})
		go func() {
			defer close(done)
			if err := debian.Bootstrap(ctx, system, scratch, w, progress); err != nil {
				stop(err)
			}
			_ = w.Close()
		}()
		if err := tree.Apply(ctx, r); err != nil {
			stop(err)
		}
		_ = r.Close()
		<-done
		return context.Cause(ctx)
	})
}

func orSilent(progress func(string)) func(string) {
	if progress == nil {
		return func(string) {}
	}
	return progress
}
