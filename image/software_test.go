package image_test

import (
	"runtime"
	"slices"
	"testing"

	tt "github.com/rung/rung/image/internal/tartest"
)

func TestSoftwareIsReadFromTheFiles(t *testing.T) {
	store, _, _ := newStore(t)
	const site = "opt/env/lib/python3.12/site-packages/"
	source := asSaved(t, ociImage(runtime.GOARCH, []string{"PATH=/opt/env/bin:/usr/bin"}, layer{
		tt.Program("usr/bin/python3", ""), tt.Symlink("opt/env/bin/python3", "/usr/bin/python3"), tt.Program("usr/bin/ffmpeg", ""),
		tt.File(site+"torch-2.4.0+cpu.dist-info/REQUESTED", ""), tt.File(site+"filelock-3.1.dist-info/RECORD", ""),
		tt.File(site+"some words-1.dist-info/RECORD", ""), tt.File("usr/lib/python3/dist-packages/outside-1.0.egg-info", ""),
	}))
	add(t, store, "ml", source, nil)
	got := must(store.Describe("ml")).Software
	if !slices.Equal(got.Python, []string{"torch 2.4.0+cpu", "filelock 3.1"}) || !slices.Equal(got.Tools, []string{"ffmpeg"}) {
		t.Errorf("got %q", got)
	}
}
