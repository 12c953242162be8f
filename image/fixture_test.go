package image_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/rung/rung/image"
	tt "github.com/rung/rung/image/internal/tartest"
	"github.com/rung/rung/image/rootfs"
	"github.com/rung/rung/tiers/tiertest"
)

type layer = []tt.Entry

// must is for making fixtures, where no error is expected.
func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// newStore returns an empty store, and its two folders.
func newStore(t *testing.T) (store *image.Store, cacheDir, dataDir string) {
	t.Helper()
	if err := rootfs.Check(); err != nil {
		tiertest.Missing(t, err)
	}
	cacheDir, dataDir = t.TempDir(), t.TempDir()
	return image.Open(cacheDir, dataDir), cacheDir, dataDir
}

func ociImage(arch string, env []string, layers ...layer) v1.Image {
	img := must(mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: arch, Config: v1.Config{Env: env}}))
	for _, entries := range layers {
		stream := tt.Stream(entries...)
		open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(stream)), nil }
		img = must(mutate.AppendLayers(img, must(tarball.LayerFromOpener(open, tarball.WithCompressionLevel(gzip.NoCompression)))))
	}
	return img
}

func native(entries ...tt.Entry) v1.Image { return ociImage(runtime.GOARCH, nil, entries) }

func indexOf(images ...v1.Image) v1.ImageIndex {
	var index v1.ImageIndex = empty.Index
	for _, img := range images {
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: img, Descriptor: v1.Descriptor{Platform: must(img.ConfigFile()).Platform()}})
	}
	return index
}

func asLayout(t *testing.T, index v1.ImageIndex) string {
	return string(must(layout.Write(t.TempDir(), index)))
}

func asSaved(t *testing.T, img v1.Image) string {
	path := filepath.Join(t.TempDir(), "saved.tar")
	check(tarball.WriteToFile(path, must(name.NewTag("localhost/test:1")), img))
	return path
}

// startRegistry serves a registry on loopback, and returns a reference into it.
// It refuses the requests that allow, if given, doesn't like.
func startRegistry(t *testing.T, allow func(*http.Request) bool) name.Reference {
	t.Setenv("HOME", t.TempDir()) // None of the developer's logins.
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	handler := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if allow != nil && !allow(r) {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			http.Error(w, "log in\x1b[2J first", http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return must(name.ParseReference(server.Listener.Addr().String() + "/team/tools:1"))
}

func add(t *testing.T, store *image.Store, name, source string, languages map[string]image.Language) *image.Image {
	t.Helper()
	img, err := store.Add(t.Context(), name, source, languages, nil)
	if err != nil {
		t.Fatal(err)
	}
	return img
}

// contents reads an image's files back out of its EROFS file.
func contents(t *testing.T, img *image.Image) map[string]string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "root")
	if out, err := exec.CommandContext(t.Context(), "fsck.erofs", "--extract="+dir, img.Path).CombinedOutput(); err != nil {
		t.Fatalf("fsck.erofs: %v: %s", err, out)
	}
	return must(tt.Contents(dir))
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v; want one with %q", err, text)
	}
}
