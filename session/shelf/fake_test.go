package shelf

import (
	"context"
	"io"
	"iter"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

// fake is a workspace in memory. sandbox_test.go uses a real one.
type fake struct {
	tiers.Files
	entries map[string]fakeEntry
	version uint64
	fetched []string
	// fails holds the error that reading a file ends in.
	fails map[string]error
}

type fakeEntry struct {
	tiers.Entry
	content string
}

func newFake() *fake { return &fake{entries: map[string]fakeEntry{}} }

func (f *fake) write(path, content string) {
	f.version++
	f.entries[path] = fakeEntry{tiers.Entry{Path: path, Type: api.TypeFile, Size: int64(len(content)), Mode: 0o644, Modified: int64(f.version), Version: f.version}, content}
}

func (f *fake) Survey(context.Context) (entries []tiers.Entry, whole bool, _ error) {
	for _, path := range slices.Sorted(maps.Keys(f.entries)) {
		entries = append(entries, f.entries[path].Entry)
	}
	return entries, true, nil
}

func (f *fake) Pack(_ context.Context, paths []string, each func(tiers.Entry, io.Reader) error) error {
	for _, path := range paths {
		f.fetched = append(f.fetched, path)
		e := f.entries[path]
		var content io.Reader = strings.NewReader(e.content)
		if err := f.fails[path]; err != nil {
			content = io.MultiReader(io.LimitReader(content, e.Size/2), iotest.ErrReader(err))
		}
		if err := each(e.Entry, content); err != nil {
			return err
		}
	}
	return nil
}

func (f *fake) Unpack(_ context.Context, entries iter.Seq2[tiers.Entry, io.Reader]) (failed []string, _ error) {
	for e, from := range entries {
		if e.Type != api.TypeFile {
			f.entries[e.Path] = fakeEntry{Entry: e}
		} else if content, err := io.ReadAll(from); err == nil {
			f.entries[e.Path] = fakeEntry{e, string(content)}
		} else {
			failed = append(failed, e.Path)
		}
	}
	return failed, nil
}

func open(t *testing.T, dir string) *Shelf {
	t.Helper()
	s, err := Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

const limit = 8 << 20

// fetches syncs, and checks which files that took.
func (f *fake) fetches(t *testing.T, s *Shelf, want ...string) {
	t.Helper()
	f.fetched = nil
	if err := s.Sync(t.Context(), f, limit); err != nil || !slices.Equal(f.fetched, want) {
		t.Fatalf("fetched %q, not %q: %v", f.fetched, want, err)
	}
}

// comesBack restores from the disk, and checks that all but the missing entries are as they are in f.
func (f *fake) comesBack(t *testing.T, s *Shelf, missing ...string) error {
	t.Helper()
	to, want := newFake(), maps.Clone(f.entries)
	err := open(t, s.dir).Restore(t.Context(), to)
	for _, path := range missing {
		delete(want, path)
	}
	if !maps.Equal(to.entries, want) || (err == nil) != (len(missing) == 0) {
		t.Fatalf("got %.20v, not %.20v: %v", to.entries, want, err)
	}
	return err
}
