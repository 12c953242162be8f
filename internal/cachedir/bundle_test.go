package cachedir

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestAReleasesEntryIsTakenOnlyIfWholeAndItsOwn(t *testing.T) {
	prefix, err := filepath.EvalSymlinks(t.TempDir())
	must := func(errs ...error) {
		t.Helper()
		if err := errors.Join(errs...); err != nil {
			t.Fatal(err)
		}
	}
	program, link := filepath.Join(prefix, "bin", "rung"), filepath.Join(t.TempDir(), "rung")
	cached, bundled := filepath.Join(t.TempDir(), "kind", "entry"), filepath.Join(prefix, "lib", "rung", "kind", "entry")
	fill := func(dir string) error { return os.WriteFile(filepath.Join(dir, "file"), []byte("whole"), 0o600) }
	want := func(when, where string, whole bool) {
		t.Helper()
		if got, err := find(link, cached); got != where || (err == nil) != whole {
			t.Errorf("%s: got %s, %v", when, got, err)
		}
	}
	must(err, os.Mkdir(filepath.Dir(program), 0o755), os.WriteFile(program, nil, 0o755), os.Symlink(program, link))
	want("with neither", cached, false)

	must(Ensure(t.Context(), bundled, fill), Ensure(t.Context(), cached, fill))
	want("with both", bundled, true)

	if lib := filepath.Join(prefix, "lib"); os.Geteuid() == 0 {
		must(os.Chown(lib, 4242, 4242))
		want("with a stranger's", cached, true)
		must(os.Chown(program, 4242, 4242))
		want("with its owner's", bundled, true)
	}

	must(os.WriteFile(filepath.Join(bundled, "file"), []byte("whale"), 0o600))
	want("with a damaged one", cached, true)
}
