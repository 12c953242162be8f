package remote

import (
	"context"
	"io"
	"iter"
	"path"
	"slices"

	"github.com/rung/rung/api"
	"github.com/rung/rung/guest/protocol"
	"github.com/rung/rung/tiers"
)

var _ tiers.Archive = files{}

func (f files) Survey(ctx context.Context) ([]tiers.Entry, bool, error) {
	x, err := f.begin(ctx, protocol.FileRequest{Op: protocol.FileSurvey, Path: "."})
	if err != nil {
		return nil, false, err
	}
	defer x.close()
	var entries []tiers.Entry
	seen := map[string]api.FileType{".": api.TypeFolder}
	more, err := x.gather(protocol.ParcelEntry, tiers.MaxEntries, func(payload []byte) error {
		e, err := protocol.ParseEntry(payload)
		if err != nil || !protocol.Below(e.Path) || e.Type == api.TypeOther || seen[e.Path] != "" || seen[path.Dir(e.Path)] != api.TypeFolder {
			return protocol.ErrMalformed
		}
		entries, seen[e.Path] = append(entries, e), e.Type
		return nil
	})
	if err != nil {
		return nil, false, err
	}
	return entries, len(more) == 0, nil
}

func (f files) Pack(ctx context.Context, paths []string, each func(tiers.Entry, io.Reader) error) error {
	x, err := f.begin(ctx, protocol.FileRequest{Op: protocol.FilePack, Path: "."})
	if err != nil {
		return err
	}
	defer x.close()
	for _, path := range paths {
		x.Send(protocol.ParcelPath, []byte(path))
	}
	x.Send(protocol.ParcelEnd, nil)
	for {
		kind, payload, err := x.next()
		if err != nil || kind == protocol.ParcelEnd {
			return err
		}
		e, err := protocol.ParseEntry(payload)
		at := slices.Index(paths, e.Path)
		if kind != protocol.ParcelEntry || err != nil || at < 0 || e.Type != api.TypeFile || e.Size > f.largest() {
			return x.explain(protocol.ErrMalformed)
		}
		paths = paths[at+1:]
		content := x.Content(e.Size)
		if err := each(e, &download{x, content, e.Path}); err != nil {
			return err
		}
		if err := content.Skip(); err != nil {
			return x.explain(err)
		}
	}
}

func (f files) Unpack(ctx context.Context, entries iter.Seq2[tiers.Entry, io.Reader]) (failed []string, _ error) {
	x, err := f.begin(ctx, protocol.FileRequest{Op: protocol.FileUnpack, Path: "."})
	if err != nil {
		return nil, err
	}
	defer x.close()
	sent := 0
	for e, content := range entries {
		if x.Err() != nil {
			break
		}
		sent++
		if x.Send(protocol.ParcelEntry, protocol.AppendEntry(nil, e)); e.Type == api.TypeFile {
			_ = x.SendContent(content, e.Size) // The agent names it among those that failed.
		}
	}
	x.Send(protocol.ParcelEnd, nil)
	_, err = x.gather(protocol.ParcelPath, sent, func(path []byte) error {
		failed = append(failed, string(path))
		return nil
	})
	return failed, err
}
