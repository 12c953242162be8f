package dispatch

import (
	"context"
	"io"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

// Files is the workspace of the call's session. Each of its methods is a call
// of its own, and takes a path as a client gave it: relative, or under
// /workspace, /mnt/data, /home/user or /tmp.
func (d *Dispatcher) Files(c Call) tiers.Files { return files{d, c} }

type files struct {
	d *Dispatcher
	c Call
}

func (f files) Stat(ctx context.Context, path string) (api.FileInfo, error) {
	got, err := f.d.call(ctx, f.c, &errand{Op: opStat, Path: path})
	return got.Info, err
}

func (f files) List(ctx context.Context, path string, depth int) (*api.FileList, error) {
	got, err := f.d.call(ctx, f.c, &errand{Op: opListFiles, Path: path, Count: depth})
	return got.Files, err
}

func (f files) Open(ctx context.Context, path string) (io.ReadCloser, api.FileInfo, error) {
	got, err := f.d.call(ctx, f.c, &errand{Op: opDownload, Path: path})
	return got.download, got.Info, err
}

func (f files) Write(ctx context.Context, path string, content io.Reader, size int64) (api.FileInfo, error) {
	got, err := f.d.call(ctx, f.c, &errand{Op: opUpload, Path: path, Size: size, upload: content})
	return got.Info, err
}

func (f files) Mkdir(ctx context.Context, path string) (api.FileInfo, error) {
	got, err := f.d.call(ctx, f.c, &errand{Op: opMkdir, Path: path})
	return got.Info, err
}

func (f files) Move(ctx context.Context, from, to string) (api.FileInfo, error) {
	got, err := f.d.call(ctx, f.c, &errand{Op: opMove, Path: from, To: to})
	return got.Info, err
}

func (f files) Remove(ctx context.Context, path string) error {
	_, err := f.d.call(ctx, f.c, &errand{Op: opRemove, Path: path})
	return err
}

// Processes are those of the call's session. Each of its methods is a call of its own.
func (d *Dispatcher) Processes(c Call) tiers.Processes { return processes{d, c} }

type processes struct {
	d *Dispatcher
	c Call
}

func (p processes) Start(ctx context.Context, command tiers.Command) (tiers.Process, error) {
	got, err := p.d.call(ctx, p.c, &errand{Op: opStart, Command: command})
	return got.Process, err
}

func (p processes) List(ctx context.Context) ([]tiers.Process, error) {
	got, err := p.d.call(ctx, p.c, &errand{Op: opListProcesses})
	return got.Processes, err
}

func (p processes) Follow(ctx context.Context, pid int, sink tiers.Sink) (int, error) {
	got, err := p.d.call(ctx, p.c, &errand{Op: opFollow, PID: pid, note: func(n note) error {
		if n.Stderr {
			return sink.Stderr(n.Data)
		}
		return sink.Stdout(n.Data)
	}})
	return got.ExitCode, err
}

func (p processes) Input(ctx context.Context, pid int, data []byte, last bool) error {
	_, err := p.d.call(ctx, p.c, &errand{Op: opInput, PID: pid, Data: data, Last: last})
	return err
}

func (p processes) Signal(ctx context.Context, pid, signal int) error {
	_, err := p.d.call(ctx, p.c, &errand{Op: opSignal, PID: pid, Signal: signal})
	return err
}

// noteSink turns a process's output into notes.
type noteSink func(note) error

func (s noteSink) Stdout(p []byte) error   { return s(note{Data: p}) }
func (s noteSink) Stderr(p []byte) error   { return s(note{Data: p, Stderr: true}) }
func (s noteSink) Result(api.Bundle) error { return nil }
