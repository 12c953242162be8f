package linuxtier

import (
	"context"
	"io"
	"iter"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

// boxFiles is the agent's workspace on the box's current connection, with the box's errors.
type boxFiles struct{ *box }

var _ tiers.Archive = boxFiles{}

func (b *box) Files() tiers.Files { return boxFiles{b} }

func (f boxFiles) files() tiers.Files     { return f.client().Files() }
func (f boxFiles) archive() tiers.Archive { return f.files().(tiers.Archive) }

func (f boxFiles) described(info api.FileInfo, err error) (api.FileInfo, error) {
	return info, f.fault(err)
}

func (f boxFiles) Stat(ctx context.Context, path string) (api.FileInfo, error) {
	return f.described(f.files().Stat(ctx, path))
}

func (f boxFiles) List(ctx context.Context, path string, depth int) (*api.FileList, error) {
	list, err := f.files().List(ctx, path, depth)
	return list, f.fault(err)
}

func (f boxFiles) Open(ctx context.Context, path string) (io.ReadCloser, api.FileInfo, error) {
	content, info, err := f.files().Open(ctx, path)
	if err != nil {
		return nil, info, f.fault(err)
	}
	return boxReader{content, f.box}, info, nil
}

type boxReader struct {
	io.ReadCloser
	box *box
}

func (r boxReader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	return n, r.box.fault(err)
}

func (f boxFiles) Write(ctx context.Context, path string, content io.Reader, size int64) (api.FileInfo, error) {
	return f.described(f.files().Write(ctx, path, content, size))
}

func (f boxFiles) Mkdir(ctx context.Context, path string) (api.FileInfo, error) {
	return f.described(f.files().Mkdir(ctx, path))
}

func (f boxFiles) Move(ctx context.Context, from, to string) (api.FileInfo, error) {
	return f.described(f.files().Move(ctx, from, to))
}

func (f boxFiles) Remove(ctx context.Context, path string) error {
	return f.fault(f.files().Remove(ctx, path))
}

func (f boxFiles) Survey(ctx context.Context) ([]tiers.Entry, bool, error) {
	entries, whole, err := f.archive().Survey(ctx)
	return entries, whole, f.fault(err)
}

func (f boxFiles) Pack(ctx context.Context, paths []string, each func(tiers.Entry, io.Reader) error) error {
	return f.fault(f.archive().Pack(ctx, paths, each))
}

func (f boxFiles) Unpack(ctx context.Context, entries iter.Seq2[tiers.Entry, io.Reader]) ([]string, error) {
	failed, err := f.archive().Unpack(ctx, entries)
	return failed, f.fault(err)
}

// boxProcesses is to processes what boxFiles is to files.
type boxProcesses struct{ *box }

func (b *box) Processes() tiers.Processes { return boxProcesses{b} }

func (p boxProcesses) Start(ctx context.Context, command tiers.Command) (tiers.Process, error) {
	process, err := p.client().Processes().Start(ctx, command)
	return process, p.fault(err)
}

func (p boxProcesses) List(ctx context.Context) ([]tiers.Process, error) {
	list, err := p.client().Processes().List(ctx)
	return list, p.fault(err)
}

func (p boxProcesses) Follow(ctx context.Context, pid int, sink tiers.Sink) (int, error) {
	code, err := p.client().Processes().Follow(ctx, pid, sink)
	return code, p.fault(err)
}

func (p boxProcesses) Input(ctx context.Context, pid int, data []byte, last bool) error {
	return p.fault(p.client().Processes().Input(ctx, pid, data, last))
}

func (p boxProcesses) Signal(ctx context.Context, pid, signal int) error {
	return p.fault(p.client().Processes().Signal(ctx, pid, signal))
}
