package engine

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/rung/rung/internal/cachedir"
	"github.com/rung/rung/wasm/memfs"
	"golang.org/x/sys/unix"
)

// What a source's entry may hold besides its module.
const (
	// libraryFile holds files that every run can read.
	libraryFile = "library.zip"
	// runtimeFile holds a more exact Description.Runtime.
	runtimeFile = "runtime"
)

// Source is where an engine comes from.
type Source interface {
	// Key changes whenever what is asked for does. It is the same on every host.
	Key() string
	// Check says what this host lacks for Install.
	Check() error
	// Install fills an empty folder with module.wasm, and whatever goes with it.
	Install(ctx context.Context, dir string, progress func(string)) error
}

// Installed reports whether Build can do without the Source.
func (c Cache) Installed() bool {
	_, err := cachedir.Find(c.source)
	return err == nil
}

// Install makes the source's entry, if it is absent or damaged, and returns its folder.
func (c Cache) Install(ctx context.Context, progress func(string)) (string, error) {
	return cachedir.Obtain(ctx, c.source, func(tmp string) error { return c.Source().Install(ctx, tmp, progress) })
}

// Runtime is what route.runtime says of the installed engine.
func (c Cache) Runtime() string {
	source, _ := cachedir.Find(c.source)
	exact, _ := os.ReadFile(filepath.Join(source, runtimeFile))
	return cmp.Or(strings.TrimSpace(string(exact)), c.description.Runtime)
}

// mapLibrary maps an engine's library for the life of the process. It returns nil if there is none.
func mapLibrary(source string) (*memfs.Library, error) {
	f, err := os.Open(filepath.Join(source, libraryFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	archive, err := unix.Mmap(int(f.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_PRIVATE)
	if err != nil {
		return nil, err
	}
	return memfs.ReadLibrary(archive)
}
