package gateway

import (
	"context"
	"errors"
	"io"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/dispatch"
	"github.com/rung/rung/session"
	"github.com/rung/rung/tiers"
)

// keeper is a puppet that holds sessions. They all share one workspace in
// memory, in which some names do what they say.
type keeper struct {
	*puppet
	tiers.Files
	// broken gets the error of each upload that broke off, and closed a word for each download.
	broken chan error
	closed chan struct{}

	mu      sync.Mutex
	content map[string]string
}

// endlessBytes is the size of the file "endless".
const endlessBytes = 1 << 40

func assembleKeeper(t testing.TB, maxBody int64) (*rig, *keeper) {
	t.Helper()
	k := &keeper{puppet: newPuppet(), broken: make(chan error, 1000), closed: make(chan struct{}, 1000), content: map[string]string{}}
	rungs := []tiers.Tier{k}
	sessions := must(session.Open(session.Options{Dir: t.TempDir(), Node: "here", Tiers: rungs, Defaults: api.Lifetimes{PauseAfterMS: 24 * 3600e3}}))
	r := assemble(t, maxBody, dispatch.Options{Tiers: rungs, Sessions: sessions})
	r.silence = never
	return r, k
}

// serveSession starts a server with one session, and returns the session's path.
func serveSession(t testing.TB, maxBody int64) (*rig, *keeper, string) {
	t.Helper()
	r, k := assembleKeeper(t, maxBody)
	return r.listen(), k, "/sessions/" + r.newSession("").ID
}

func (r *rig) as(route, body string, headers ...string) reply {
	r.t.Helper()
	return r.call(r.key, route, strings.NewReader(body), headers...)
}

func (r *rig) newSession(body string, headers ...string) api.Session {
	r.t.Helper()
	return decoded[api.Session](r.as("POST /sessions", body, headers...), 201)
}

func (k *keeper) Name() api.Tier { return api.GVisor }

func (k *keeper) Open(context.Context, tiers.Spec) (tiers.Box, error) {
	return &box{keeper: k, done: make(chan struct{})}, nil
}

func (k *keeper) Resume(ctx context.Context, spec tiers.Spec, _ string, _ bool) (tiers.Box, error) {
	return k.Open(ctx, spec)
}

func (k *keeper) names() []string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Sorted(maps.Keys(k.content))
}

type box struct {
	tiers.Box
	keeper *keeper
	done   chan struct{}
	once   sync.Once
}

func (b *box) Info() tiers.Info      { return b.keeper.Info() }
func (b *box) Files() tiers.Files    { return workspace{b.keeper} }
func (b *box) CPU() time.Duration    { return 0 }
func (b *box) Done() <-chan struct{} { return b.done }
func (b *box) Close()                { b.once.Do(func() { close(b.done) }) }

func (b *box) Err() error {
	select {
	case <-b.done:
		return tiers.ErrBoxLost
	default:
		return nil
	}
}

func (b *box) Save(context.Context, string) error {
	b.Close()
	return nil
}

func (b *box) Cell(ctx context.Context, cell tiers.Cell, sink tiers.Sink) (*tiers.Outcome, error) {
	return b.keeper.Exec(ctx, &cell.Program, sink)
}

type workspace struct{ *keeper }

func (workspace) Survey(context.Context) ([]tiers.Entry, bool, error) { return nil, true, nil }

func (workspace) Pack(context.Context, []string, func(tiers.Entry, io.Reader) error) error {
	return nil
}

func (workspace) Unpack(context.Context, iter.Seq2[tiers.Entry, io.Reader]) ([]string, error) {
	return nil, nil
}

func (w workspace) Write(_ context.Context, path string, content io.Reader, _ int64) (api.FileInfo, error) {
	switch path {
	case "full":
		return api.FileInfo{}, api.Errorf(api.CodeWorkspaceFull, "it doesn't fit")
	case "abandoned":
		go func() {
			_, err := io.Copy(io.Discard, content)
			w.broken <- err
		}()
		return api.FileInfo{}, api.Errorf(api.CodeWorkspaceFull, "it doesn't fit")
	case "sluggish":
		_, _ = io.CopyN(io.Discard, content, 2*prefetchBytes)
		time.Sleep(10 * patience)
	}
	data, err := io.ReadAll(content)
	if err != nil {
		w.broken <- err
		return api.FileInfo{}, errors.New("the cause was lost on the way")
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.content[path] = string(data)
	return api.FileInfo{Path: path, Type: api.TypeFile, Size: int64(len(data))}, nil
}

func (w workspace) Mkdir(_ context.Context, path string) (api.FileInfo, error) {
	return api.FileInfo{Path: path, Type: api.TypeFolder}, nil
}

func (w workspace) Remove(_ context.Context, path string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.content, path)
	return nil
}

// List shows what it was asked: the path, and the depth as a size.
func (w workspace) List(_ context.Context, path string, depth int) (*api.FileList, error) {
	if path == "device" {
		return nil, api.Errorf(api.CodeInvalidRequest, "it is no folder")
	}
	return &api.FileList{Files: []api.FileInfo{{Path: path, Type: api.TypeFolder, Size: int64(depth)}}}, nil
}

func (w workspace) Open(_ context.Context, path string) (io.ReadCloser, api.FileInfo, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	stored, ok := w.content[path]
	content, size := io.Reader(strings.NewReader(stored)), int64(len(stored))
	failure := iotest.ErrReader(errors.New("a private cause"))
	switch {
	case path == "folder", path == "device":
		return nil, api.FileInfo{}, api.Errorf(api.CodeInvalidRequest, "it is no regular file")
	case path == "endless":
		content, size = zeros{}, endlessBytes
	case !ok:
		return nil, api.FileInfo{}, api.Errorf(api.CodeNotFound, "there is no such file")
	case path == "fails-at-once":
		content = failure
	case path == "fails-midway":
		content = io.MultiReader(io.LimitReader(content, size/2), failure)
	case path == "fails-at-its-end":
		content = io.MultiReader(content, failure)
	case path == "shrinks":
		size++
	case path == "grows":
		size--
	}
	return openFile{content, w.closed}, api.FileInfo{Path: path, Type: api.TypeFile, Size: size}, nil
}

type openFile struct {
	io.Reader
	closed chan struct{}
}

func (f openFile) Close() error {
	f.closed <- struct{}{}
	return nil
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}
