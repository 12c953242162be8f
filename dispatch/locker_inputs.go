package dispatch

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rung/rung/api"
	"github.com/rung/rung/session/locker"
)

// Input is a kept file, and its path in a run's workspace.
type Input struct {
	Ref
	Path string
}

// Brought is what Bring did.
type Brought struct {
	// Inputs are in the workspace, under clean paths.
	Inputs []Input
	// Skipped aren't, and each says why.
	Skipped []api.SkippedFile
	// Release must be called once the run has ended.
	Release func()
}

// Bring puts kept files in a run's request. One that is gone or doesn't fit is
// skipped, so that it can't stop every later run that names it. Where two clash, the later counts.
func (l *Locker) Bring(ctx context.Context, body *api.RunRequest, inputs []Input) (*Brought, error) {
	b := &Brought{Release: func() {}}
	if len(inputs) == 0 {
		return b, nil
	}
	if len(inputs) > maxInputFiles {
		return nil, invalid("files", "has %d entries; send at most %d", len(inputs), maxInputFiles)
	}
	limits, most := l.c.Caller.Limits(body.Limits), l.c.Caller.Ceilings().WorkspaceMB
	if body.Limits.WorkspaceMB != 0 || l.c.Caller.Key.Defaults.Limits.WorkspaceMB != 0 {
		most = limits.WorkspaceMB
	}
	chosen, size, err := l.choose(ctx, b, inputs, most)
	if err != nil {
		return nil, err
	}
	// Large inputs shouldn't leave the program without room to write.
	if size > limits.WorkspaceMB<<19 {
		body.Limits.WorkspaceMB = min(most, limits.WorkspaceMB+size>>20)
	}
	if b.Release, err = l.d.inputs.hold(ctx, l.c.Caller.Owner(), size, limits.QueueTimeout()); err != nil {
		return nil, err
	}
	for _, input := range slices.Backward(chosen) {
		file, err := l.read(ctx, input)
		if err == nil {
			body.Files, b.Inputs = append(body.Files, file), append(b.Inputs, input)
		} else if err = b.skip(input, err); err != nil {
			b.Release()
			return nil, err
		}
	}
	return b, nil
}

// choose picks the inputs that exist and fit, the last first, and says how much of a workspace they take.
func (l *Locker) choose(ctx context.Context, b *Brought, inputs []Input, workspaceMB int64) (chosen []Input, size int64, _ error) {
	type listing struct {
		files []locker.File
		err   error
	}
	buckets, names := map[Ref]listing{}, tree{files: map[string]int{}, folders: map[string]int{}}
	for i, input := range slices.Backward(inputs) {
		bucket := Ref{Bucket: input.Bucket, Group: input.Group}
		listed, ok := buckets[bucket]
		if !ok {
			listed.files, listed.err = l.List(ctx, bucket)
			buckets[bucket] = listed
		}
		at := slices.IndexFunc(listed.files, func(f locker.File) bool { return f.ID == input.ID })
		name, err := workspacePath(input.Path)
		var takes int64
		switch _, replaced := names.files[name]; {
		case err != nil:
			err = api.Errorf(api.CodeInvalidRequest, "its name %v", err)
		case replaced:
			continue
		case listed.err != nil:
			err = listed.err
		case at < 0:
			err = locker.NotFound()
		default:
			if takes = (listed.files[at].Size + pageBytes - 1) / pageBytes * pageBytes; size+takes > workspaceMB<<20 {
				err = api.Errorf(api.CodeWorkspaceFull, "it doesn't fit in the workspace's %d MiB with the later files; use fewer", workspaceMB)
			} else if names.add(name, i) != nil {
				delete(names.files, name)
				err = api.Errorf(api.CodeInvalidRequest, "its name clashes with a later file's, as a file and as a folder; rename one")
			}
		}
		if err == nil {
			chosen, size = append(chosen, Input{input.Ref, name}), size+takes
		} else if err = b.skip(input, err); err != nil {
			return nil, 0, err
		}
	}
	return chosen, size, nil
}

// skip notes an error that concerns one file, and returns any other.
func (b *Brought) skip(input Input, err error) error {
	refusal, ok := errors.AsType[*api.Error](err)
	if !ok || !slices.Contains([]api.Code{api.CodeNotFound, api.CodeSessionUnavailable, api.CodeInvalidRequest, api.CodeWorkspaceFull}, refusal.Code) {
		return err
	}
	b.Skipped = append(b.Skipped, api.SkippedFile{Path: input.Path, Reason: refusal.Message})
	return nil
}

// read encodes as it goes, so that it holds one copy. A peer may be sent the result, so it can't be raw.
func (l *Locker) read(ctx context.Context, input Input) (api.InputFile, error) {
	content, file, err := l.Open(ctx, input.Ref)
	if err != nil {
		return api.InputFile{}, err
	}
	defer content.Close()
	var text strings.Builder
	text.Grow(base64.StdEncoding.EncodedLen(int(file.Size)))
	encoder := base64.NewEncoder(base64.StdEncoding, &text)
	if _, err := io.CopyN(encoder, content, file.Size); err != nil {
		return api.InputFile{}, fmt.Errorf("read a kept file: %w", err)
	}
	_ = encoder.Close() // A Builder takes every write.
	return api.InputFile{Path: input.Path, Content: text.String(), Encoding: api.Base64, ReadOnly: file.ReadOnly}, nil
}
