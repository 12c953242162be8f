package image_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/image"
	tt "github.com/rung/rung/image/internal/tartest"
)

func TestAStoreSeesWhatAnotherChanges(t *testing.T) {
	server, cacheDir, dataDir := newStore(t)
	cli := image.Open(cacheDir, dataDir)
	absent := func() {
		t.Helper()
		_, err := server.Get("tools")
		_, err2 := server.Languages("tools")
		for _, err := range []error{err, err2, cli.Remove("tools"), cli.Remove("../tools")} {
			if api.CodeOf(err) != api.CodeNotFound {
				t.Errorf("got %v", err)
			}
		}
	}
	absent()
	for _, text := range []string{"first", "second"} {
		add(t, cli, "tools", asSaved(t, native(tt.File("f", text))), nil)
		if got := contents(t, must(server.Get("tools")))["f"]; got != text {
			t.Errorf("got %q; want %q", got, text)
		}
	}
	if list := must(server.List()); len(list) != 1 || list[0].Name != "tools" || list[0].Path == "" {
		t.Errorf("List gave %v", list)
	}
	check(cli.Remove("tools"))
	absent()
	if left := must(filepath.Glob(cacheDir + "/images/*")); len(left) > 0 {
		t.Errorf("the cache holds %q", left)
	}
}

func TestServersThatShareACacheKeepTheirOwnImages(t *testing.T) {
	one, cacheDir, _ := newStore(t)
	two, source := image.Open(cacheDir, t.TempDir()), asSaved(t, native(tt.File("f", "1")))
	add(t, one, "tools", source, nil)
	add(t, two, "tools", source, nil)
	check(one.Remove("tools"))
	if _, err := two.Get("tools"); err != nil {
		t.Error(err)
	}
}

func TestGetNeverFailsWhileAnImageIsReplaced(t *testing.T) {
	store, _, _ := newStore(t)
	sources := []string{asSaved(t, native(tt.File("f", "1"))), asSaved(t, native(tt.File("f", "2"))), asSaved(t, native(tt.File("f", "3")))}
	add(t, store, "tools", sources[0], nil)
	var wg sync.WaitGroup
	for _, source := range sources[1:] {
		wg.Go(func() {
			if _, err := store.Add(t.Context(), "tools", source, nil, nil); err != nil {
				t.Error(err)
			}
		})
	}
	for range 2000 {
		if _, err := store.Get("tools"); err != nil {
			t.Error(err)
			break
		}
	}
	wg.Wait()
}

func TestDamageIsFoundAndAddingAgainMendsIt(t *testing.T) {
	store, cacheDir, dataDir := newStore(t)
	source := asSaved(t, native(tt.File("f", "1")))
	img := add(t, store, "tools", source, nil)
	written := must(os.Stat(img.Path)).ModTime()
	check(errors.Join(os.Chmod(img.Path, 0o644), os.WriteFile(img.Path, make([]byte, img.Size), 0), os.Chtimes(img.Path, written, written)))

	if _, err := store.Get("tools"); err != nil {
		t.Errorf("a file that looks unchanged was read again: %v", err)
	}
	_, err := image.Open(cacheDir, dataDir).Get("tools")
	wantError(t, err, "damaged; run `rung image add`")
	check(os.Chtimes(img.Path, written, written.Add(-time.Hour)))
	_, err = store.Get("tools")
	wantError(t, err, "damaged; run `rung image add`")

	if got := contents(t, add(t, store, "tools", source, nil))["f"]; got != "1" {
		t.Errorf("the mended image holds %q", got)
	}
	check(os.RemoveAll(cacheDir))
	if list := must(store.List()); len(list) != 1 || list[0].Path != "" || list[0].Source != source {
		t.Errorf("without its cache, List gave %v", list)
	}
}

func TestAnUnreadableRecordIsRefusedAndCanBeRemoved(t *testing.T) {
	store, _, dataDir := newStore(t)
	source, path := asSaved(t, native(tt.File("f", "1"))), filepath.Join(dataDir, "images", "tools.json")
	for want, edit := range map[string][2]string{
		"has format 2": {`"format": 1`, `"format": 2`},
		"is damaged":   {`"added-`, `"../added-`},
		"damaged; add": {`{`, ``},
	} {
		add(t, store, "tools", source, nil)
		check(os.WriteFile(path, bytes.Replace(must(os.ReadFile(path)), []byte(edit[0]), []byte(edit[1]), 1), 0o644))
		_, err := store.Get("tools")
		wantError(t, err, want)
		check(store.Remove("tools"))
	}
}

func TestTheDefaultImageBeforeItIsBuilt(t *testing.T) {
	store, _, _ := newStore(t)
	if got := must(store.Languages(image.Default)); !slices.Equal(got, []string{"bash", "javascript", "python", "typescript"}) {
		t.Errorf("it runs %q", got)
	}
	_, err := store.Get("")
	wantError(t, err, "run `rung setup`")
	wantError(t, store.Remove(image.Default), "can't be removed")

	t.Setenv("PATH", t.TempDir())
	_, err = store.EnsureDefault(t.Context(), nil)
	wantError(t, err, "install the package mmdebstrap")
}
