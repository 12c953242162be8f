package session

import (
	"context"
	"hash/crc32"
	"io"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

// fakeFiles has as much of tiers.Files as the tests use, and all of tiers.Archive.
type fakeFiles struct {
	tiers.Files
	box *fakeBox
}

func (f fakeFiles) snapshot() (content map[string]string) {
	f.box.with(func() { content = maps.Clone(f.box.Content) })
	return content
}

func (f fakeFiles) Open(_ context.Context, path string) (io.ReadCloser, api.FileInfo, error) {
	content, ok := f.snapshot()[path]
	if !ok {
		return nil, api.FileInfo{}, api.Errorf(api.CodeNotFound, "no such file")
	}
	return io.NopCloser(strings.NewReader(content)), api.FileInfo{Path: path}, nil
}

func (f fakeFiles) Write(_ context.Context, path string, content io.Reader, _ int64) (api.FileInfo, error) {
	data, err := io.ReadAll(content)
	f.box.with(func() { f.box.Content[path] = string(data) })
	return api.FileInfo{Path: path}, err
}

func entryOf(path, content string) tiers.Entry {
	return tiers.Entry{Path: path, Type: api.TypeFile, Size: int64(len(content)), Mode: 0o644, Version: uint64(crc32.ChecksumIEEE([]byte(content)))}
}

func (f fakeFiles) Survey(context.Context) (entries []tiers.Entry, whole bool, err error) {
	content := f.snapshot()
	for _, path := range slices.Sorted(maps.Keys(content)) {
		entries = append(entries, entryOf(path, content[path]))
	}
	return entries, true, f.box.Err()
}

func (f fakeFiles) Pack(_ context.Context, paths []string, each func(tiers.Entry, io.Reader) error) error {
	content := f.snapshot()
	for _, path := range paths {
		if err := each(entryOf(path, content[path]), strings.NewReader(content[path])); err != nil {
			return err
		}
	}
	return nil
}

func (f fakeFiles) Unpack(ctx context.Context, entries iter.Seq2[tiers.Entry, io.Reader]) (failed []string, err error) {
	for entry, content := range entries {
		if _, err := f.Write(ctx, entry.Path, content, entry.Size); err != nil {
			failed = append(failed, entry.Path)
		}
	}
	return failed, nil
}
