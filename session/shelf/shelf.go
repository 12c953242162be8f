// Package shelf keeps the host's portable copy of a session's workspace.
package shelf

import (
	"context"
	"errors"

	"github.com/rung/rung/tiers"
)

// Shelf is one workspace's copy. Its methods are safe for concurrent use.
type Shelf struct{}

// Incomplete is the error of a Restore that brought back all but some files.
type Incomplete struct{}

func (e *Incomplete) Error() string { return "" }

// Open makes a shelf, or reads it back.
func Open(dir string) (*Shelf, error) { return nil, errors.ErrUnsupported }

// Sync brings the copy up to date.
func (s *Shelf) Sync(ctx context.Context, from tiers.Files, limitBytes int64) error {
	return errors.ErrUnsupported
}

// Restore fills a new Box.
func (s *Shelf) Restore(ctx context.Context, to tiers.Files) error { return errors.ErrUnsupported }

// Clone makes a second shelf of hard links.
func (s *Shelf) Clone(dir string) (*Shelf, error) { return nil, errors.ErrUnsupported }

// Bytes is the room that the copy takes.
func (s *Shelf) Bytes() int64 { return 0 }
