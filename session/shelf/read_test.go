package shelf

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

func TestACopyIsReadAsAWorkspaceIs(t *testing.T) {
	f, s, ctx := newFake(), open(t, t.TempDir()), t.Context()
	f.entries["d"] = fakeEntry{Entry: tiers.Entry{Path: "d", Type: api.TypeFolder}}
	for name, target := range map[string]string{"d/up": "../a", "to": "/mnt/data/d", "out": "/etc/passwd", "above": "..", "loop": "loop"} {
		f.entries[name] = fakeEntry{Entry: tiers.Entry{Path: name, Type: api.TypeLink, Target: target}}
	}
	f.write("a", "first")
	f.write("d/東", "second")
	f.write("giant", strings.Repeat("x", limit+1))
	f.fetches(t, s, "a", "d/東")

	read := func(name string) (string, error) {
		content, _, err := s.Open(ctx, name)
		if err != nil {
			return string(api.CodeOf(err)), nil
		}
		defer content.Close()
		text, err := io.ReadAll(content)
		return string(text), err
	}
	const invalid = string(api.CodeInvalidRequest)
	for name, want := range map[string]string{
		"a": "first", "to/up": "first", "to/東": "second", "above/workspace/a": "first", "none": "not_found", "giant": "too_large",
		"out": invalid, "above/etc": invalid, "loop": invalid, "d": invalid, ".": invalid, "a/b": invalid,
	} {
		if got, err := read(name); got != want || err != nil {
			t.Errorf("%s: got %q and %v, want %q", name, got, err, want)
		}
	}
	for name, want := range map[string]api.FileType{".": api.TypeFolder, "to": api.TypeFolder, "d/up": api.TypeFile, "out": api.TypeLink} {
		if got, err := s.Stat(ctx, name); err != nil || got.Type != want || got.Path != name || got.Target != f.entries[name].Target {
			t.Errorf("%s: got %+v and %v", name, got, err)
		}
	}
	for _, c := range []struct {
		name  string
		depth int
		want  string
	}{{".", 1, "a above d giant loop out to"}, {".", 2, "a above d d/up d/東 giant loop out to"}, {"to", 0, "to/up to/東"}} {
		list, err := s.List(ctx, c.name, c.depth)
		if err != nil {
			t.Fatal(err)
		}
		var paths []string
		for _, info := range list.Files {
			paths = append(paths, info.Path)
		}
		if got := strings.Join(paths, " "); got != c.want || list.Truncated {
			t.Errorf("%s to depth %d: got %s", c.name, c.depth, got)
		}
	}

	data, _ := filepath.Glob(filepath.Join(s.dir, "*"+dataSuffix))
	if err := os.WriteFile(data[0], []byte("frostsecond"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got, err := read("a"); !errors.Is(err, ErrDamaged) {
		t.Errorf("a damaged file gave %q and %v", got, err)
	}
}
