package shelf

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

// sample is what testdata/format1 holds.
func sample() *fake {
	f := newFake()
	f.entries["d"] = fakeEntry{Entry: tiers.Entry{Path: "d", Type: api.TypeFolder, Mode: 0o777, Modified: 5, Guarded: true}}
	f.entries["link"] = fakeEntry{Entry: tiers.Entry{Path: "link", Type: api.TypeLink, Mode: 0o777, Target: "../\xfe"}}
	f.write("d/é \"\\\n\xff", "first")
	f.write("empty", "")
	f.write("last", "second")
	return f
}

var sampleFiles = []string{"d/é \"\\\n\xff", "empty", "last"}

func TestFormat1Opens(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/format1")); err != nil {
		t.Fatal(err)
	}
	f, s := sample(), open(t, dir)
	_ = f.comesBack(t, s)
	f.fetches(t, s)
}

func TestOnlyChangesAreFetched(t *testing.T) {
	f, s := sample(), open(t, t.TempDir())
	f.write("big", strings.Repeat("x", aloneBytes))
	f.fetches(t, s, append([]string{"big"}, sampleFiles...)...)
	before, _ := os.Stat(filepath.Join(s.dir, manifestName))
	f.fetches(t, s)
	f.fetches(t, open(t, s.dir))
	if after, err := os.Stat(filepath.Join(s.dir, manifestName)); err != nil || !os.SameFile(before, after) {
		t.Errorf("the manifest was written again for nothing: %v", err)
	}
	moved := f.entries["big"]
	moved.Path = "d/big"
	f.entries[moved.Path] = moved
	delete(f.entries, "big")
	f.write("new", "third")
	f.fetches(t, s, "new")
	_ = f.comesBack(t, s)
	delete(f.entries, moved.Path)
	if f.fetches(t, s); s.Bytes() == 0 || s.Bytes() >= aloneBytes {
		t.Errorf("without its large file it takes %d bytes", s.Bytes())
	}
}

func TestTheLastCopyStandsAfterAFailure(t *testing.T) {
	f, s := sample(), open(t, t.TempDir())
	f.fetches(t, s, sampleFiles...)
	size := s.Bytes()
	f.write("a", "new")
	f.write("last", "changed")
	f.fails = map[string]error{"last": tiers.ErrBoxLost}
	if err := s.Sync(t.Context(), f, limit); !errors.Is(err, tiers.ErrBoxLost) || s.Bytes() != size {
		t.Errorf("got %v, and %d bytes for %d", err, s.Bytes(), size)
	}
	_ = sample().comesBack(t, s)
}

func TestAFileThatCannotBeCopiedStopsNoOthers(t *testing.T) {
	f, s := sample(), open(t, t.TempDir())
	f.write("steady", "so much that its data file is never mostly waste")
	f.fetches(t, s, append(sampleFiles, "steady")...)
	last := f.entries["last"]
	f.entries["giant"] = fakeEntry{Entry: tiers.Entry{Path: "giant", Type: api.TypeFile, Size: 1 << 62}}
	for _, path := range []string{"busy", "last", "z"} {
		f.write(path, "changed")
	}
	cut := api.Errorf(api.CodeInvalidRequest, "cut short")
	f.fails = map[string]error{"busy": cut, "last": cut}
	f.fetches(t, s, "busy", "last", "z")
	copied := &fake{entries: maps.Clone(f.entries)}
	copied.entries["last"] = last
	if err := copied.comesBack(t, s, "busy", "giant"); !strings.Contains(err.Error(), `"busy", "giant" (too large`) {
		t.Errorf("got %v", err)
	}
	f.fails = nil
	f.fetches(t, s, "busy", "last")
	_ = f.comesBack(t, s, "giant")
}

func TestDamageCostsOnlyWhatItHits(t *testing.T) {
	spoil := func(pattern, old string) (*fake, *Shelf) {
		f, s := sample(), open(t, t.TempDir())
		f.fetches(t, s, sampleFiles...)
		names, _ := filepath.Glob(filepath.Join(s.dir, pattern))
		content, err := os.ReadFile(names[0])
		if err != nil || os.WriteFile(names[0], bytes.Replace(content, []byte(old), bytes.ToUpper([]byte(old)), 1), 0) != nil {
			t.Fatal(err)
		}
		return f, s
	}
	f, s := spoil("*.data", "second")
	if e, ok := errors.AsType[*Incomplete](f.comesBack(t, s, "last")); !ok || fmt.Sprint(e.Damaged, e.Refused) != "[last] []" {
		t.Errorf("got %+v", e)
	}
	f, s = spoil(manifestName, "empty")
	if e, ok := errors.AsType[*Incomplete](f.comesBack(t, s, "empty")); !ok || e.Nameless != 1 {
		t.Errorf("got %+v", e)
	}
	_, s = spoil(manifestName, "format")
	if _, err := Open(s.dir); !errors.Is(err, ErrDamaged) {
		t.Errorf("got %v", err)
	}
}

func TestALaterFormatIsLeftAlone(t *testing.T) {
	var text bytes.Buffer
	out, dir := bufio.NewWriter(&text), t.TempDir()
	writeLine(out, header{Format: format + 1})
	if err := errors.Join(out.Flush(), os.WriteFile(filepath.Join(dir, manifestName), text.Bytes(), 0o600)); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(dir); err == nil || errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("got %v", err)
	}
}

func TestClonesStayApart(t *testing.T) {
	f, s := sample(), open(t, t.TempDir())
	f.fetches(t, s, sampleFiles...)
	clone, err := s.Clone(filepath.Join(t.TempDir(), "clone"))
	if err != nil || clone.Bytes() != s.Bytes() {
		t.Fatal(err)
	}
	f.fetches(t, clone)
	newFake().fetches(t, s)
	_ = f.comesBack(t, clone)
}

func TestChurnLeavesLittleWaste(t *testing.T) {
	f, s, random := newFake(), open(t, t.TempDir()), rand.New(rand.NewPCG(1, 2))
	for range 25 {
		for range 10 {
			f.write(fmt.Sprint(random.IntN(20)), strings.Repeat(fmt.Sprint(random.IntN(10)), random.IntN(50_000)))
		}
		delete(f.entries, fmt.Sprint(random.IntN(20)))
		if err := s.Sync(t.Context(), f, limit); err != nil {
			t.Fatal(err)
		}
		_ = f.comesBack(t, s)
		var live int64
		for _, e := range f.entries {
			live += e.Size
		}
		if data := s.Bytes() - s.sizeOf(manifestName); data > 2*live {
			t.Fatalf("%d bytes of files take %d", live, data)
		}
	}
}
