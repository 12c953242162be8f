package outdir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (d *Dir) expect(t *testing.T, name, data string, want Saved) {
	t.Helper()
	got, err := d.Save(name, []byte(data))
	if got != want || err != nil {
		t.Fatalf("saving %s gave %+v, %v; want %+v", name, got, err, want)
	}
	if kept := must(os.ReadFile(filepath.Join(d.Path, got.Name))); string(kept) != data {
		t.Errorf("%s holds %q, want %q", got.Name, kept, data)
	}
}

func TestOnlyInputsAreReplacedUnlessAsked(t *testing.T) {
	d := &Dir{Path: filepath.Join(t.TempDir(), "new")}
	d.expect(t, "a/b.txt", "one", Saved{Name: "a/b.txt"})
	d.expect(t, "a/b.txt", "two", Saved{Name: "a/b.1.txt"})
	d.expect(t, "a/b.txt", "one", Saved{Name: "a/b.txt"})
	d.expect(t, "a/b.txt", "three", Saved{Name: "a/b.2.txt"})
	d.Inputs = []fs.FileInfo{must(os.Stat(filepath.Join(d.Path, "a/b.txt")))}
	d.expect(t, "a/b.txt", "four", Saved{Name: "a/b.txt", Replaced: true})
	d.Inputs, d.Overwrite = nil, true
	d.expect(t, "a/b.1.txt", "five", Saved{Name: "a/b.1.txt", Replaced: true})
	d.expect(t, "a", "not a folder", Saved{Name: "a.1"})
}

func TestNothingIsWrittenOutside(t *testing.T) {
	parent := t.TempDir()
	outside := filepath.Join(parent, "outside")
	d := &Dir{Path: filepath.Join(parent, "in"), Overwrite: true, Hidden: true}
	if err := errors.Join(os.Mkdir(outside, 0o700), os.Mkdir(d.Path, 0o700),
		os.Symlink(outside, d.Path+"/folder"), os.Symlink(outside+"/x", d.Path+"/file")); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"../outside/x", outside + "/x", "folder/x", "folder/deep/x", "", ".", "a\x1b[2J", "a\nb"} {
		if saved, err := d.Save(name, []byte("x")); err == nil {
			t.Errorf("%q was saved as %+v", name, saved)
		}
	}
	d.expect(t, "file", "x", Saved{Name: "file.1"})
	if left := must(os.ReadDir(outside)); len(left) > 0 {
		t.Errorf("%v got outside", left)
	}
}

func TestHiddenFilesMustBeAllowed(t *testing.T) {
	d := &Dir{Path: t.TempDir()}
	for _, name := range []string{".envrc", ".git/config", "a/.vscode/tasks.json"} {
		if _, err := d.Save(name, nil); !errors.Is(err, ErrHidden) {
			t.Errorf("%s gave %v", name, err)
		}
	}
	d.Hidden = true
	d.expect(t, ".envrc", "x", Saved{Name: ".envrc"})
}
