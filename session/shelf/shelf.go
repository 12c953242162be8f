// Package shelf keeps the host's portable copy of a session's workspace, which
// outlives the sandbox. A guest's paths are only ever text in its manifest.
// docs/files.md describes the format.
package shelf

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rung/rung/tiers"
)

// Shelf is one workspace's copy. Its methods are safe for concurrent use.
// It holds no descriptors, and reads its manifest only when it needs that.
type Shelf struct {
	dir   string
	bytes atomic.Int64

	mu sync.Mutex
	// synced sums up the listing that the copy is known to match.
	synced [sha256.Size]byte
}

// Open makes a shelf, or reads it back. The error wraps ErrDamaged if nothing can be had from it.
func Open(dir string) (*Shelf, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	s := &Shelf{dir: dir}
	if _, err := s.load(false); err != nil {
		return nil, err
	}
	return s, s.tidy(func(name string) bool { return strings.HasSuffix(name, dataSuffix) })
}

// Bytes is the room that the copy takes, counting what it shares with clones.
func (s *Shelf) Bytes() int64 { return s.bytes.Load() }

// Clone makes a second shelf out of hard links, in a folder that is empty or missing. No file is ever written twice, so they stay apart.
func (s *Shelf) Clone(dir string) (*Shelf, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	files, err := os.ReadDir(s.dir)
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	for i := 0; i < len(files) && err == nil; i++ {
		err = os.Link(filepath.Join(s.dir, files[i].Name()), filepath.Join(dir, files[i].Name()))
	}
	if err == nil {
		err = errors.Join(syncFolder(dir), syncFolder(filepath.Dir(dir)))
	}
	if err != nil {
		return nil, fmt.Errorf("cloning a shelf: %w", err)
	}
	clone := &Shelf{dir: dir, synced: s.synced}
	clone.bytes.Store(s.Bytes())
	return clone, nil
}

// tidy removes all but the manifest and the wanted files, and counts what is left.
func (s *Shelf) tidy(wanted func(name string) bool) error {
	files, err := os.ReadDir(s.dir)
	var total int64
	for _, file := range files {
		if file.Name() != manifestName && !wanted(file.Name()) {
			err = errors.Join(err, os.Remove(filepath.Join(s.dir, file.Name())))
		} else if info, failed := file.Info(); failed == nil {
			total += info.Size()
		}
	}
	s.bytes.Store(total)
	return err
}

// sizeOf is -1 for a data file that has gone.
func (s *Shelf) sizeOf(name string) int64 {
	info, err := os.Stat(filepath.Join(s.dir, name))
	if err != nil {
		return -1
	}
	return info.Size()
}

func syncFolder(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.Sync()
}

func archiveOf(files tiers.Files) (tiers.Archive, error) {
	archive, ok := files.(tiers.Archive)
	if !ok {
		return nil, fmt.Errorf("a %T can't copy a whole workspace", files)
	}
	return archive, nil
}

// timeFor is how long a copy may take. An emulated VM on a busy host needs much of it.
func timeFor(entries int, bytes int64) time.Duration {
	return 5*time.Minute + time.Duration(entries)*20*time.Millisecond + time.Duration(bytes>>20)*2*time.Second
}
