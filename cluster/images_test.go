package cluster

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/image"
	"github.com/rung/rung/store/redistest"
)

// shelf is an image store in folders of its own.
type shelf struct {
	*image.Store
	t    *testing.T
	data string
}

func newShelf(t *testing.T) shelf {
	data := t.TempDir()
	return shelf{image.Open(t.TempDir(), data), t, data}
}

func (s shelf) option(o *Options) { o.Images = s.Store }

// receive stores an image with content for its file.
func (s shelf) receive(name, content string) *image.Image {
	s.t.Helper()
	img := &image.Image{Name: name, Digest: fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(content))), Size: int64(len(content))}
	img.Languages = map[string]image.Language{"c": {File: "main.c", Run: []string{"./main"}}}
	if err := s.Receive(s.t.Context(), img, func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(content)), nil }); err != nil {
		s.t.Fatal(err)
	}
	return img
}

// add leaves the image "tools" as an operator's adding it would.
func (s shelf) add(content string) {
	s.t.Helper()
	_ = s.Remove("tools")
	s.receive("tools", content)
	path := filepath.Join(s.data, "images", "tools.json")
	var fields map[string]any
	data, _ := os.ReadFile(path)
	_ = json.Unmarshal(data, &fields)
	delete(fields, "fetched")
	data, _ = json.Marshal(fields)
	if err := os.WriteFile(path, data, 0o600); err != nil {
		s.t.Fatal(err)
	}
}

func (s shelf) content() string {
	img, err := s.Get("tools")
	if err != nil {
		return ""
	}
	data, _ := os.ReadFile(img.Path)
	return string(data)
}

func TestAnImageIsFetchedOnceAndAgainWhenItChanges(t *testing.T) {
	t.Parallel()
	server, theirs, ours := redistest.Start(t), newShelf(t), newShelf(t)
	first := strings.Repeat("1", 1<<20)
	theirs.add(first)
	_, wire := joinByWire(t, server, "b", theirs.option)
	a := join(t, server, "a", ours.option)
	if img := a.PeerImage("tools"); img == nil || img.Runs()[0] != "c" || a.PeerImage("other") != nil || a.Fetch(t.Context(), "other") != nil {
		t.Fatalf("the peer's image is %+v", img)
	}
	for range 2 {
		var wg sync.WaitGroup
		for range 8 {
			wg.Go(func() {
				if err := a.Fetch(t.Context(), "tools"); err != nil || ours.content() != first {
					t.Errorf("it wasn't fetched: %v", err)
				}
			})
		}
		wg.Wait()
	}
	wire.mu.Lock()
	if copies := wire.carried.Len() / len(first); copies != 1 {
		t.Errorf("it crossed %d times", copies)
	}
	wire.mu.Unlock()

	theirs.add("second")
	eventually(t, "the copy follows", func() bool { return a.Fetch(t.Context(), "tools") == nil && ours.content() == "second" })
	ours.add("our own")
	if err := a.Fetch(t.Context(), "tools"); err != nil || ours.content() != "our own" {
		t.Errorf("an image added here became %q, %v", ours.content(), err)
	}
}

func TestTheDefaultImageIsFetchedRatherThanBuilt(t *testing.T) {
	t.Parallel()
	server, theirs, ours := redistest.Start(t), newShelf(t), newShelf(t)
	want := theirs.receive(image.Default, "a whole system")
	join(t, server, "b", theirs.option)
	a := join(t, server, "a", ours.option)
	// Should the fetch fail, the context's end stops the build.
	ctx, stop := context.WithCancel(t.Context())
	ours.BeforeBuilding(func(ctx context.Context) {
		a.FetchDefault(ctx)
		stop()
	})
	if got, err := ours.EnsureDefault(ctx, nil); err != nil || got.Digest != want.Digest {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestAnImageThatIsNotItsDigestIsRefused(t *testing.T) {
	t.Parallel()
	server, theirs, ours := redistest.Start(t), newShelf(t), newShelf(t)
	theirs.add("genuine")
	img, _ := theirs.Describe("tools")
	if err := os.WriteFile(img.Path, []byte("damaged"), 0o600); err != nil {
		t.Fatal(err)
	}
	join(t, server, "b", theirs.option)
	a := join(t, server, "a", ours.option)
	wantError(t, a.Fetch(t.Context(), "tools"), api.CodeTierUnavailable, `can't fetch the image "tools"`)
	if _, err := ours.Describe("tools"); api.CodeOf(err) != api.CodeNotFound {
		t.Errorf("it was kept: %v", err)
	}

	sound := newShelf(t)
	sound.add("genuine")
	join(t, server, "c", sound.option)
	eventually(t, "another peer's copy serves", func() bool { return a.Fetch(t.Context(), "tools") == nil && ours.content() == "genuine" })
}
