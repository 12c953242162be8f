package rootfs_test

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"pgregory.net/rapid"

	tt "github.com/rung/rung/image/internal/tartest"
	"github.com/rung/rung/image/rootfs"
)

type (
	layer = []tt.Entry
	files = map[string]string
)

var small = rootfs.Limits{Bytes: 1 << 20, Entries: 100}

func newTree(t *testing.T, layers ...layer) (tree *rootfs.Tree, dir string) {
	t.Helper()
	dir = filepath.Join(t.TempDir(), "root")
	tree, err := rootfs.Create(dir, small)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = tree.Close() })
	for _, entries := range layers {
		if err := tree.Apply(t.Context(), bytes.NewReader(tt.Stream(entries...))); err != nil {
			t.Fatal(err)
		}
	}
	return tree, dir
}

func TestLayersStack(t *testing.T) {
	base := layer{tt.File("d/old", "1"), tt.File("d/sub/old", "2")}
	for name, c := range map[string]struct {
		layers []layer
		want   files
	}{
		"a whiteout takes a folder": {[]layer{base, {tt.File(".wh.d", "")}}, files{}},
		"a whiteout of nothing":     {[]layer{{tt.File("no/.wh.x", ""), tt.File(".wh.y", "")}}, files{}},
		"a whiteout takes a link, not its target": {
			[]layer{{tt.File("f", "1"), tt.Symlink("l", "f")}, {tt.File(".wh.l", "")}}, files{"f": "1"},
		},
		"a whiteout spares its own layer": {[]layer{{tt.File("f", "1"), tt.File(".wh.f", "")}}, files{"f": "1"}},
		"an opaque folder, marked first": {
			[]layer{base, {tt.File("d/.wh..wh..opq", ""), tt.File("d/new", "3")}}, files{"d": "/", "d/new": "3"},
		},
		"an opaque folder, marked last": {
			[]layer{base, {tt.File("d/sub/new", "3"), tt.File("d/.wh..wh..opq", "")}}, files{"d": "/", "d/sub": "/", "d/sub/new": "3"},
		},
		"folders merge":                {[]layer{{tt.File("d/a", "1")}, {tt.Dir("./d/"), tt.File("/d/b", "2")}}, files{"d": "/", "d/a": "1", "d/b": "2"}},
		"a file in place of a folder":  {[]layer{base, {tt.File("d", "3")}}, files{"d": "3"}},
		"a folder in place of a file":  {[]layer{{tt.File("d", "1")}, {tt.Dir("d")}}, files{"d": "/"}},
		"a file in place of a symlink": {[]layer{{tt.File("f", "1"), tt.Symlink("l", "f")}, {tt.File("l", "2")}}, files{"f": "1", "l": "2"}},
		"a hard link keeps the old text": {
			[]layer{{tt.File("f", "1"), tt.HardLink("h", "./f")}, {tt.File("f", "2")}}, files{"f": "2", "h": "1"},
		},
		"an absolute link starts at the image's root": {
			[]layer{{tt.Symlink("d/l", "/real")}, {tt.File("d/l/f", "1")}}, files{"d": "/", "d/l": "-> /real", "real": "/", "real/f": "1"},
		},
		"a relative link stops at the image's root": {[]layer{{tt.Symlink("l", "../.."), tt.File("l/f", "1")}}, files{"l": "-> ../..", "f": "1"}},
		"a link in place of a known folder": {
			[]layer{base, {tt.Symlink("d", "e"), tt.File("d/sub/f", "3")}}, files{"d": "-> e", "e": "/", "e/sub": "/", "e/sub/f": "3"},
		},
		"devices and pipes are dropped": {
			[]layer{{{Type: tar.TypeChar, Name: "c"}, {Type: tar.TypeBlock, Name: "b"}, {Type: tar.TypeFifo, Name: "p"}}}, files{},
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, dir := newTree(t, c.layers...)
			if got, err := tt.Contents(dir); err != nil || !maps.Equal(got, c.want) {
				t.Errorf("got %q, %v; want %q", got, err, c.want)
			}
		})
	}
}

func TestModesAreEvenedOutAndTimesKept(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	_, dir := newTree(t, layer{
		{Type: tar.TypeDir, Name: "shut", Mode: 0o2000},
		{Type: tar.TypeReg, Name: "shut/su", Mode: 0o6700},
		{Type: tar.TypeReg, Name: "private", Mode: 0},
		{Type: tar.TypeReg, Name: "open", Mode: 0o666},
	})
	for name, want := range map[string]fs.FileMode{".": fs.ModeDir | 0o755, "shut": fs.ModeDir | 0o755, "shut/su": 0o755, "private": 0o644, "open": 0o644} {
		info, err := os.Lstat(filepath.Join(dir, name))
		if err != nil {
			t.Fatal(err)
		}
		if info.Mode() != want || !info.IsDir() && !info.ModTime().Equal(tt.Time) {
			t.Errorf("%s has mode %v and time %v; want %v and %v", name, info.Mode(), info.ModTime(), want, tt.Time)
		}
	}
}

func TestBadLayersAreRefused(t *testing.T) {
	var hugeFile bytes.Buffer // Only a header: the size is refused before any of it is read.
	if err := tar.NewWriter(&hugeFile).WriteHeader(&tar.Header{Name: "huge", Size: 1 << 50}); err != nil {
		t.Fatal(err)
	}
	half := tt.File("half", strings.Repeat("x", 1<<19))
	for name, c := range map[string]struct {
		stream []byte
		want   string
	}{
		"a path that climbs":           {tt.Stream(tt.File("a/../../f", "")), "outside the image"},
		"a hard link that climbs":      {tt.Stream(tt.HardLink("h", "../f")), "outside the image"},
		"a hard link to nothing":       {tt.Stream(tt.HardLink("h", "/f")), "must be a file in the image"},
		"a hard link to a folder":      {tt.Stream(tt.Dir("d"), tt.HardLink("h", "d")), "must be a file in the image"},
		"a whiteout of the parent":     {tt.Stream(tt.File(".wh...", "")), "names no file"},
		"a loop of links":              {tt.Stream(tt.Symlink("a", "b"), tt.Symlink("b", "a"), tt.File("a/f", "")), "loop"},
		"a file under a file":          {tt.Stream(tt.File("f", ""), tt.File("f/g", "")), "not a folder"},
		"a long path":                  {tt.Stream(tt.File(strings.Repeat("a/", 1024)+"f", "")), "longer than"},
		"a huge file":                  {hugeFile.Bytes(), "more than 1 MiB"},
		"one byte too many":            {tt.Stream(half, half, tt.File("f", "x")), "more than 1 MiB"},
		"endless padding":              {make([]byte, 2<<20), "more than 1 MiB"},
		"one implied folder too many":  {tt.Stream(tt.File(strings.Repeat("a/", 100)+"f", "")), "more than 100 entries"},
		"a stream that ends in a file": {tt.Stream(half)[:4096], "unexpected EOF"},
		"no tar stream":                {bytes.Repeat([]byte("text"), 1024), "invalid tar header"},
	} {
		t.Run(name, func(t *testing.T) {
			tree, _ := newTree(t)
			if err := tree.Apply(t.Context(), bytes.NewReader(c.stream)); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v; want %q", err, c.want)
			}
		})
	}
	newTree(t, layer{half}, layer{half})
	newTree(t, layer{tt.File(strings.Repeat("a/", 99)+"f", "")})
}

func TestApplyStopsWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	tree, _ := newTree(t)
	if err := tree.Apply(ctx, bytes.NewReader(tt.Stream(tt.File("f", "")))); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestNoLayerTouchesTheFolderAround(t *testing.T) {
	around := t.TempDir()
	neighbour, dir := filepath.Join(around, "f"), filepath.Join(around, "root")
	if err := os.WriteFile(neighbour, []byte("neighbour"), 0o600); err != nil {
		t.Fatal(err)
	}
	names := rapid.SampledFrom([]string{"a", "b", "f", "etc", "mnt", "a/f", "a/b", "b/f", "a/b/f", "etc/passwd", "a/.wh.f", "b/.wh..wh..opq", ".wh.a"})
	targets := rapid.OneOf(names, rapid.SampledFrom([]string{"..", "../f", "a/..", "b/../f", around, neighbour}))
	entry := rapid.Custom(func(t *rapid.T) tt.Entry {
		name, target := names.Draw(t, "name"), targets.Draw(t, "target")
		return rapid.SampledFrom(layer{tt.Symlink(name, target), tt.File(name, "image"), tt.HardLink(name, target), tt.Dir(name)}).Draw(t, "entry")
	})
	for seed := range 300 {
		entries := rapid.SliceOfN(entry, 6, 14).Example(seed)
		tree, err := rootfs.Create(dir, small)
		if err != nil {
			t.Fatal(err)
		}
		for _, e := range entries { // Refusing is as good as confining.
			_ = tree.Apply(t.Context(), bytes.NewReader(tt.Stream(e)))
		}
		_ = tree.Furnish()
		inside, _ := tt.Contents(dir)
		for name, text := range inside {
			if strings.Contains(text, "neighbour") {
				t.Fatalf("%v brought the neighbour in as %s", entries, name)
			}
		}
		err = errors.Join(tree.Close(), os.RemoveAll(dir))
		got, _ := tt.Contents(around)
		if info, _ := os.Stat(neighbour); err != nil || !maps.Equal(got, files{"f": "neighbour"}) || info.Mode() != 0o600 || info.ModTime().Equal(tt.Time) {
			t.Fatalf("%v left %q around the tree (%v)", entries, got, err)
		}
	}
}
