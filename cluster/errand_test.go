package cluster

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/store/redistest"
)

// Do does what is asked by name. It counts in begun, and in cancelled if it is stopped or its upload breaks off.
func (n *node) Do(ctx context.Context, e *Errand) (*Result, error) {
	n.begun.Add(1)
	switch string(e.Ask) {
	case "refuse":
		return nil, &api.Error{Code: api.CodeOverloaded, Message: "is full", RetryAfter: time.Minute}
	case "fault":
		return nil, io.ErrShortWrite
	case "mirror":
		data, err := io.ReadAll(e.Upload)
		if err != nil {
			n.cancelled.Add(1)
		}
		return &Result{Download: io.NopCloser(bytes.NewReader(data))}, err
	case "half":
		return &Result{Download: io.NopCloser(io.MultiReader(strings.NewReader("half"), iotest.ErrReader(io.ErrShortWrite)))}, nil
	case "endless":
		n.held.Add(1)
		return &Result{Download: &endless{open: &n.held}}, nil
	case "wait":
		if e.Upload == nil {
			_ = e.Note([]byte("waiting"))
		}
		<-ctx.Done()
		n.cancelled.Add(1)
	}
	return &Result{Value: e.Ask}, nil
}

// endless is a file that counts what is read of it.
type endless struct {
	read atomic.Int64
	open *atomic.Int32
}

func (e *endless) Read(p []byte) (int, error) { e.read.Add(int64(len(p))); return len(p), nil }
func (e *endless) Close() error               { e.open.Add(-1); return nil }

func (n *node) ask(ctx context.Context, of, what string, upload io.Reader) (*Result, error) {
	return n.SendHome(ctx, "home of "+of, &Errand{Ask: []byte(what), Upload: upload})
}

func (n *node) mustAsk(t *testing.T, of, what string, upload io.Reader) *Result {
	t.Helper()
	got, err := n.ask(t.Context(), of, what, upload)
	if err != nil {
		t.Fatal(err)
	}
	if got.Download != nil {
		t.Cleanup(func() { _ = got.Download.Close() })
	}
	return got
}

func TestAnErrandCarriesFilesAndErrors(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	// a joins first, so it finds b only by looking again.
	a, b := join(t, server, "a"), join(t, server, "b")
	for _, size := range []int64{0, 1, chunkBytes, 3*callWindow + 1} {
		sent, _ := io.ReadAll(io.LimitReader(rand.NewChaCha8([32]byte{}), size))
		if back, err := io.ReadAll(a.mustAsk(t, "b", "mirror", bytes.NewReader(sent)).Download); err != nil || !bytes.Equal(back, sent) {
			t.Errorf("%d bytes came back as %d, %v", size, len(back), err)
		}
	}

	_, err := a.ask(t.Context(), "b", "refuse", &endless{})
	if refusal, ok := errors.AsType[*api.Error](err); !ok || refusal.Message != "is full" || refusal.RetryAfter != time.Minute {
		t.Errorf("a refused upload gave %v", err)
	}
	_, err = a.ask(t.Context(), "b", "fault", nil)
	wantError(t, err, api.CodeInternal, "failed on node b")
	_, err = a.ask(t.Context(), "c", "anything", nil)
	wantError(t, err, api.CodeSessionUnavailable, "is gone")

	_, err = io.ReadAll(a.mustAsk(t, "b", "half", nil).Download)
	wantError(t, err, api.CodeInternal, "failed on node b")
	if _, err = a.ask(t.Context(), "b", "mirror", io.MultiReader(io.LimitReader(&endless{}, 3*callWindow), iotest.ErrReader(io.ErrNoProgress))); !errors.Is(err, io.ErrNoProgress) {
		t.Errorf("a broken upload gave %v", err)
	}
	eventually(t, "the receiver saw the upload break off", func() bool { return b.cancelled.Load() == 1 })
}

func TestAFileCutAnywhereNeverLooksWhole(t *testing.T) {
	var wire bytes.Buffer
	if err := writeFile(&wire, iotest.OneByteReader(strings.NewReader("abc"))); err != nil {
		t.Fatal(err)
	}
	for cut := range wire.Len() + 1 {
		data, err := io.ReadAll(&fileReader{from: iotest.DataErrReader(bytes.NewReader(wire.Bytes()[:cut]))})
		if whole := cut == wire.Len(); (err == nil) != whole || whole && string(data) != "abc" {
			t.Errorf("cut at %d of %d: got %q, %v", cut, wire.Len(), data, err)
		}
	}
}

func TestCallsThatAreNotReadHoldLittleAndStallNoOther(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	b, a := join(t, server, "b"), join(t, server, "a")
	ctx, leave := context.WithCancel(t.Context())
	var uploads [3]endless
	var calls sync.WaitGroup
	for i := range uploads {
		download := a.mustAsk(t, "b", "endless", nil).Download
		context.AfterFunc(ctx, func() { _ = download.Close() })
		calls.Go(func() {
			if _, err := a.ask(ctx, "b", "wait", &uploads[i]); !errors.Is(err, context.Canceled) {
				t.Errorf("a cancelled upload gave %v", err)
			}
		})
		eventually(t, "the upload filled its window", func() bool { return uploads[i].read.Load() >= callWindow && int(b.begun.Load()) == 2*(i+1) })
	}
	if n, err := io.Copy(io.Discard, a.mustAsk(t, "b", "mirror", io.LimitReader(&endless{}, 2*callWindow)).Download); n != 2*callWindow {
		t.Errorf("another call carried %d bytes, %v", n, err)
	}
	for i := range uploads {
		if read := uploads[i].read.Load(); read > 2*callWindow {
			t.Errorf("%d bytes were taken of an upload that no one reads", read)
		}
	}
	leave()
	calls.Wait()
	eventually(t, "the receiver let go", func() bool { return b.held.Load() == 0 && int(b.cancelled.Load()) == len(uploads) })
}

func TestASenderThatLingersGetsTheResultOfWhatItStopped(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	join(t, server, "b")
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	got, err := join(t, server, "a").SendHome(ctx, "home of b", &Errand{Ask: []byte("wait"), Linger: true, Note: func([]byte) error {
		leave()
		return nil
	}})
	if err != nil || string(got.Value) != "wait" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestASenderThatLingersInVainSaysThatTheCallMayHaveRun(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	_, w := joinByWire(t, server, "b")
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	_, err := join(t, server, "a").SendHome(ctx, "home of b", &Errand{Ask: []byte("wait"), Linger: true, Note: func([]byte) error {
		_ = w.Close()
		w.cut()
		leave()
		return nil
	}})
	wantError(t, err, api.CodeSessionUnavailable, "may have been carried out")
}

func TestAHomeThatDiesDrainsOrComesBack(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	_, w := joinByWire(t, server, "b")
	a := join(t, server, "a")
	_, err := a.SendHome(t.Context(), "home of b", &Errand{Ask: []byte("wait"), Note: func([]byte) error {
		_ = w.Close()
		w.cut()
		return nil
	}})
	wantError(t, err, api.CodeSessionUnavailable, "node b, which holds the session, died or stopped answering")
	_, err = a.ask(t.Context(), "b", "hello", nil)
	wantError(t, err, api.CodeSessionUnavailable, "can't be reached, so nothing was done")

	// The old record outlasts the restart.
	again := join(t, server, "b")
	if got := a.mustAsk(t, "b", "hello", nil); string(got.Value) != "hello" {
		t.Errorf("got %q", got.Value)
	}
	if err := again.Drain(t.Context()); err != nil {
		t.Fatal(err)
	}
	_, err = a.ask(t.Context(), "b", "hello", nil)
	wantError(t, err, api.CodeSessionUnavailable, "is draining")
}
