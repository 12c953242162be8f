package shelf

import (
	"context"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/guest/protocol"
	"github.com/rung/rung/tiers"
)

// Stat, List and Open read the copy as those of tiers.Files read a workspace, with no sandbox.

// Stat describes what a link leads to, or the link itself if that is nothing inside.
func (s *Shelf) Stat(_ context.Context, name string) (api.FileInfo, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t, found, err := s.find(name, false)
	if err != nil {
		return api.FileInfo{}, err
	}
	if behind, err := t.locate(name, true); err == nil {
		behind.Target = found.Target
		found = behind
	}
	return found.info(name), nil
}

// List goes depth folders deep.
func (s *Shelf) List(_ context.Context, name string, depth int) (*api.FileList, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t, folder, err := s.find(name, true)
	if err != nil {
		return nil, err
	} else if folder.Type != api.TypeFolder {
		return nil, badPath(name, notFolder)
	}
	prefix := strings.TrimPrefix(string(folder.Path)+"/", "./")
	list := &api.FileList{Files: []api.FileInfo{}, Truncated: t.incomplete}
	for at, i := range t.items {
		if rest, ok := strings.CutPrefix(at, prefix); ok && at != "." && strings.Count(rest, "/") < max(depth, 1) {
			list.Files = append(list.Files, i.info(path.Join(name, tiers.Text([]byte(rest)))))
		}
	}
	slices.SortFunc(list.Files, func(a, b api.FileInfo) int { return strings.Compare(a.Path, b.Path) })
	if len(list.Files) > protocol.MaxListed {
		list.Files, list.Truncated = list.Files[:protocol.MaxListed], true
	}
	return list, nil
}

// Open reads a file, until ctx ends. A later Sync doesn't disturb the reader, and damaged content ends in ErrDamaged.
func (s *Shelf) Open(ctx context.Context, name string) (io.ReadCloser, api.FileInfo, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, found, err := s.find(name, true)
	switch {
	case err != nil:
		return nil, api.FileInfo{}, err
	case found.Type != api.TypeFile:
		return nil, api.FileInfo{}, badPath(name, "is a folder: name a file in it")
	case found.Data == "":
		return nil, api.FileInfo{}, api.Errorf(api.CodeTooLarge,
			"%.200q was too large to copy, or changed while it was copied: it can be read only while the session can run", name)
	}
	content := &download{ctx, dataReader{dir: s.dir}}
	content.data.seek(found)
	return content, found.info(name), nil
}

type download struct {
	ctx  context.Context
	data dataReader
}

func (d *download) Read(p []byte) (int, error) {
	if d.ctx.Err() != nil {
		return 0, context.Cause(d.ctx)
	}
	return d.data.Read(p)
}

func (d *download) Close() error {
	d.data.close()
	return nil
}

func (i item) info(name string) api.FileInfo {
	return api.FileInfo{
		Path: name, Type: i.Type, Size: i.Size, Mode: i.Mode,
		ModifiedAt: time.Unix(0, i.Modified).UTC(), Target: tiers.Text([]byte(i.Target)),
	}
}
