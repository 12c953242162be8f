package tiers

import (
	"context"
	"io"
	"iter"

	"github.com/rung/rung/api"
)

// MaxEntries bounds the files, folders and links of one workspace that an Archive handles.
const MaxEntries = 250_000

// Archive copies a whole workspace in and out, many files to a stream. A Box's Files is one too.
type Archive interface {
	// Survey lists the workspace's files, folders and links, each folder before
	// its contents. whole is false if some are left out, as too many or too deep.
	Survey(ctx context.Context) (entries []Entry, whole bool, err error)
	// Pack reads files, in order. It passes over any that has gone or is no longer
	// a file. content is valid during the call, and gives the entry's Size in
	// bytes or an error: an *api.Error if only that file is lost.
	Pack(ctx context.Context, paths []string, each func(e Entry, content io.Reader) error) error
	// Unpack makes entries, each folder before its contents, and keeps their
	// versions. content is for files. It returns the paths that couldn't be made,
	// which include those whose content failed.
	Unpack(ctx context.Context, entries iter.Seq2[Entry, io.Reader]) (failed []string, err error)
}

// Entry is a file, a folder or a link. Its Path and Target are bytes, which needn't be UTF-8.
type Entry struct {
	Path   string
	Type   api.FileType
	Size   int64
	Mode   uint32
	Target string
	// Modified is in nanoseconds since 1970.
	Modified int64
	// Guarded marks a read_only input, or a folder above one.
	Guarded bool
	// Version changes whenever a file does.
	Version uint64
}
