package locker

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/rung/rung/api"
)

var ann = Access{Owner: "acme@1", User: "ann"}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t *testing.T, o Options) *Locker {
	if o.Dir == "" {
		o.Dir = t.TempDir()
	}
	if o.Alive == nil {
		o.Alive = func(string) bool { return true }
	}
	l := must(Open(o))
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func put(l *Locker, a Access, content string) (File, error) {
	return l.Put(a, File{Bucket: "b", Name: "../name"}, strings.NewReader(content))
}

// read gives a file's content, or the code of the refusal.
func read(l *Locker, a Access, f File) string {
	content, _, err := l.Get(a, f.Bucket, f.ID)
	if err != nil {
		return string(api.CodeOf(err))
	}
	defer content.Close()
	return string(must(io.ReadAll(content)))
}

func holds(t *testing.T, l *Locker, files int) {
	t.Helper()
	if names := must(os.ReadDir(l.o.Dir)); len(names) != files {
		t.Errorf("the folder holds %v, want %d files", names, files)
	}
}

func TestWhoMayReachAFile(t *testing.T) {
	l := open(t, Options{})
	agents := Access{Owner: "acme@1", User: "ann", Group: "agent:1"}
	for _, c := range []struct {
		file, call Access
		open       bool
	}{
		{ann, ann, true},
		{ann, Access{Owner: "acme@1"}, true},
		{ann, Access{Owner: "acme@1", User: "bob"}, false},
		{ann, Access{Owner: "acme@1", User: "bob", Group: "agent:1"}, false},
		{ann, Access{Owner: "acme@2", User: "ann"}, false},
		{Access{Owner: "acme@1", Realm: "r", User: "ann"}, ann, false},
		{Access{Owner: "acme@1"}, ann, true},
		{agents, Access{Owner: "acme@1", User: "bob"}, true},
		{agents, Access{Owner: "acme@1", User: "bob", Group: "agent:1"}, true},
		{agents, Access{Owner: "acme@1", User: "ann", Group: "agent:2"}, false},
		{agents, Access{Owner: "acme@1", Realm: "r", Group: "agent:1"}, false},
	} {
		f := must(put(l, c.file, "text"))
		got := [...]bool{read(l, c.call, f) == "text", len(l.List(c.call, "b")) == 1, l.Remove(c.call, "b", f.ID) == nil, l.Remove(c.file, "b", f.ID) != nil}
		if got != [...]bool{c.open, c.open, c.open, c.open} {
			t.Errorf("%+v, asked for by %+v: read, listed, removed and gone are %v", c.file, c.call, got)
		}
	}
	holds(t, l, 0)
}

func TestBudgetsHoldAndAFailureLeavesNothing(t *testing.T) {
	l := open(t, Options{FileMB: 1, TenantMB: 2, DiskMB: 3})
	mib, other := strings.Repeat("x", 1<<20), Access{Owner: "other@1"}
	refused := func(a Access, content, why string) {
		t.Helper()
		if _, err := put(l, a, content); api.CodeOf(err) == "" || !strings.Contains(err.Error(), why) {
			t.Errorf("got %v, want a refusal that names %s", err, why)
		}
	}
	refused(ann, mib+"x", "RUNG_FILES_MAX_MB")
	if _, err := l.Put(ann, File{}, io.MultiReader(strings.NewReader(mib), iotest.ErrReader(io.ErrUnexpectedEOF))); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("a broken upload gave %v", err)
	}
	holds(t, l, 0)
	first := must(put(l, ann, mib))
	must(put(l, ann, mib[2*overhead:]))
	refused(ann, "", "RUNG_FILES_TENANT_MB")
	refused(other, mib, "RUNG_FILES_DISK_MB")

	l = open(t, l.o)
	refused(ann, "", "RUNG_FILES_TENANT_MB")
	if err := l.Remove(ann, "b", first.ID); err != nil {
		t.Fatal(err)
	}
	must(put(l, other, mib))
	holds(t, l, 2)
}

func TestFilesGoWithTimeAndWithTheirTenant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var deleted atomic.Bool
		l := open(t, Options{Alive: func(owner string) bool { return owner == ann.Owner || !deleted.Load() }})
		time.Sleep(time.Second)
		f := must(put(l, ann, "text"))
		must(put(l, Access{Owner: "other@1"}, ""))
		time.Sleep(sweepPeriod)
		holds(t, l, 2)
		deleted.Store(true)
		time.Sleep(DefaultKeep - sweepPeriod - time.Nanosecond)
		holds(t, l, 1)
		before := read(l, ann, f)
		time.Sleep(time.Nanosecond)
		if after := read(l, ann, f); before != "text" || after != "not_found" {
			t.Errorf("it gave %q, and a moment later %q", before, after)
		}
		time.Sleep(sweepPeriod)
		holds(t, l, 0)
	})
}

func TestAStoreThatHasLostItsTenantsCostsNoFiles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var known atomic.Bool
		before := open(t, Options{})
		must(put(before, ann, "text"))
		l := open(t, Options{Dir: before.o.Dir, Alive: func(string) bool { return known.Load() }})
		for _, step := range []struct {
			known bool
			files int
		}{{false, 1}, {true, 1}, {false, 0}} {
			known.Store(step.known)
			time.Sleep(sweepPeriod + time.Second)
			holds(t, l, step.files)
		}
	})
}

func TestFormat1IsReadAndWritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const id = "sample_sample_sample1"
		dir, sample := t.TempDir(), must(os.ReadFile("testdata/format1/"+id))
		for name, content := range map[string]string{
			id: string(sample), scratchPrefix + id: "cut short", "damaged_damaged_damag": "{\n", "newer_newer_newer_new": `{"format":2,"owner":[]}` + "\n",
		} {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		l, access := open(t, Options{Dir: dir}), Access{Owner: "acme@1", Realm: "jwt:legacy", User: "ann", Group: "skill:plots:3"}
		holds(t, l, 3)
		want := File{Bucket: "ASNFZ4mrbucketbuckTAG", ID: id, Name: "data/ü.csv", ReadOnly: true, Size: 8, StoredAt: time.Now().UTC()}
		if got := l.List(access, want.Bucket); len(got) != 1 || got[0] != want || read(l, access, want) != "a,b\n1,2\n" {
			t.Errorf("got %+v, want %+v", got, want)
		}
		again := must(l.Put(access, want, strings.NewReader("a,b\n1,2\n")))
		if written := must(os.ReadFile(l.path(again.ID))); string(written) != string(sample) {
			t.Errorf("it wrote %q; a change of format needs a new number", written)
		}
	})
}

func TestABucketsIDLeadsItsOwnerHome(t *testing.T) {
	if home, ok := HomeOf(NewBucket("0123456789ab", "acme@1"), "acme@1"); !ok || home != "0123456789ab" {
		t.Errorf("got %q, %v", home, ok)
	}
	const body = "ASNFZ4mrbucketbuck"
	for _, id := range []string{"", "../../../../etc/passwd", body + tag(body, "acme@2"), body + tag(body, "acme@1") + "\n"} {
		if _, ok := HomeOf(id, "acme@1"); ok {
			t.Errorf("%q has a home", id)
		}
	}
}
