package memfs

import (
	"archive/zip"
	"bytes"
	"errors"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"
)

func TestRunsShareALibraryAndCantChangeIt(t *testing.T) {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for _, entry := range [][2]string{{"usr/lib/x/", ""}, {"usr/lib/x/a", "text"}, {"usr/lib/x/sub/b", ""}} {
		f, _ := w.CreateHeader(&zip.FileHeader{Name: entry[0]})
		_, _ = f.Write([]byte(entry[1]))
	}
	_ = w.Close()
	library, err := ReadLibrary(archive.Bytes())
	if err != nil {
		t.Fatal(err)
	}
	for range 2 {
		fs := New(100)
		fs.Include(library)
		var foreign []string
		fs.Foreign = func(path string) { foreign = append(foreign, path) }
		a, err := fs.Lookup(fs.Root, "/usr/lib/x/sub/../a")
		if err != nil || string(a.Bytes()) != "text" || !a.Modified.Equal(libraryTime) {
			t.Fatalf("got %+v, %v", a, err)
		}
		a.Modified = time.Time{}
		if names, _ := a.parent.List(); !slices.Equal(names, []string{"a", "sub"}) || !a.parent.Modified.Equal(libraryTime) {
			t.Errorf("its folder holds %v, and changed at %v", names, a.parent.Modified)
		}
		_, opened := fs.Open(fs.Root, "/usr/lib/x/a", os.O_WRONLY)
		_, written := a.WriteAt([]byte("x"), 0)
		if !errors.Is(opened, syscall.EACCES) || !errors.Is(written, syscall.EACCES) {
			t.Errorf("writing gave %v and %v", opened, written)
		}
		for i, err := range []error{
			fs.Mkdir(fs.Root, "/usr/lib/x/sub/new"), fs.Remove(fs.Root, "/usr/lib/x/a", false), fs.Rename(fs.Root, "/usr/lib/x/a", fs.Root, "/tmp/a"),
		} {
			if !errors.Is(err, syscall.EROFS) {
				t.Errorf("change %d gave %v", i, err)
			}
		}
		if _, _ = fs.Lookup(fs.Root, "/usr/lib/other"); !slices.Equal(foreign, []string{"/usr/lib/other"}) {
			t.Errorf("only Linux could answer for %v", foreign)
		}
	}
	if _, err := ReadLibrary(archive.Bytes()[:40]); err == nil {
		t.Error("half an archive was read")
	}
}
