package layers

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

// workspace is a guest's account of its files. Each holds zeros.
type workspace struct {
	tiers.Archive
	entries []tiers.Entry
	partial bool
}

// workspaceOf takes "folder/", "link>target" and "file".
func workspaceOf(words string) (w workspace) {
	for word := range strings.FieldsSeq(words) {
		e := tiers.Entry{Path: word, Type: api.TypeFile, Size: 3, Mode: 0o6777, Modified: 1_900_000_000}
		if name, target, ok := strings.Cut(word, ">"); ok {
			e.Path, e.Type, e.Target = name, api.TypeLink, target
		} else if name, ok := strings.CutSuffix(word, "/"); ok {
			e.Path, e.Type = name, api.TypeFolder
		}
		w.entries = append(w.entries, e)
	}
	return w
}

func (w workspace) Survey(context.Context) ([]tiers.Entry, bool, error) {
	return w.entries, !w.partial, nil
}

func (w workspace) Pack(_ context.Context, paths []string, each func(tiers.Entry, io.Reader) error) error {
	for _, e := range w.entries {
		if slices.Contains(paths, e.Path) && !strings.HasSuffix(e.Path, "gone") {
			if err := each(e, bytes.NewReader(make([]byte, 3))); err != nil {
				return err
			}
		}
	}
	return nil
}

func TestALayerHasOnlyWhatStaysInside(t *testing.T) {
	const site = "pip-base/lib/python3.13/site-packages/"
	w := workspaceOf(`package.json pip-base/share/doc pip-base/bin/tool ` + site + `a.py ` + site + `a.pth pip-base/target/a.py
		node_modules/ node_modules/b/ node_modules/b/cli node_modules/.bin/ node_modules/.bin/b>../b/cli
		node_modules/absolute>/etc node_modules/out>../.. node_modules/top>.. node_modules/chain>top/../x
		node_modules/top/beneath>../.. node_modules/top/file node_modules/../escape node_modules/no/folder`)
	w.entries = append(w.entries, tiers.Entry{Path: "node_modules/pipe", Type: api.TypeOther})
	var packed bytes.Buffer
	if _, err := pack(t.Context(), w, &packed, 1); err != nil {
		t.Fatal(err)
	}
	var got []string
	in := tar.NewReader(&packed)
	for h, err := in.Next(); err == nil; h, err = in.Next() {
		got = append(got, strings.TrimSuffix(h.Name+">"+h.Linkname, ">"))
		if h.Name == "python/a.py" {
			expect(t, fmt.Sprintf("%o %d %d", h.Mode, h.Size, h.ModTime.Unix()), "755 3 1")
		}
	}
	slices.Sort(got)
	expect(t, strings.Join(got, " "), "bin bin/b>../node_modules/.bin/b bin/tool node_modules node_modules/.bin node_modules/.bin/b>../b/cli node_modules/b "+
		"node_modules/b/cli node_modules/chain>x node_modules/top>.. python python/a.pth python/a.py python/bin>../bin python/usercustomize.py")
}

func TestPackingIsBounded(t *testing.T) {
	huge, many := workspaceOf("node_modules/a"), workspaceOf("")
	huge.entries[0].Size = 1<<63 - 1
	for i := range 1024 {
		many.entries = append(many.entries, tiers.Entry{Path: fmt.Sprint("node_modules/", i), Type: api.TypeFolder})
	}
	for _, c := range []struct {
		workspace
		want string
	}{{huge, "more than 1 MiB"}, {many, "more than 1 MiB"}, {workspace{partial: true}, "250000 files"}, {workspaceOf("node_modules/gone"), "vanished"}} {
		if _, err := pack(t.Context(), c.workspace, io.Discard, 1); api.CodeOf(err) != api.CodeInstallFailed || !strings.Contains(err.Error(), c.want) {
			t.Errorf("want %q: got %v", c.want, err)
		}
	}
}

func TestAReasonIsTheEndOfTheOutputAsPlainText(t *testing.T) {
	var output tail
	for _, part := range []string{strings.Repeat("é", reasonBytes), "\x1b[2J\xff\r\n", "ERROR: why\n"} {
		_ = output.Stderr([]byte(part))
	}
	if got := readable(string(output)); len(output) != reasonBytes || strings.TrimLeft(got, "é") != "[2J\nERROR: why" {
		t.Errorf("got %q", got)
	}
}
