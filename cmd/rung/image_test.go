package main

import (
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/rung/rung/image"
	"github.com/rung/rung/tiers/tiertest"
)

func TestAnImageIsAddedListedAndRemoved(t *testing.T) {
	if err := image.CheckTools(); err != nil {
		tiertest.Missing(t, err)
	}
	s := newShell(t).with("RUNG_CACHE_DIR=" + t.TempDir())
	saved := must(random.Image(64, 1))
	config := must(saved.ConfigFile())
	config.OS, config.Architecture = runtime.GOOS, runtime.GOARCH
	saved = must(mutate.ConfigFile(saved, config))
	if err := tarball.WriteToFile(filepath.Join(s.dir, "saved.tar"), must(name.NewTag("tools.invalid/lua")), saved); err != nil {
		t.Fatal(err)
	}
	s.rung("image", "add", "tools", "./saved.tar", "--languages", `{"lua": {"exec": ["lua"]}}`).exits(1, "--languages", "exec")
	s.write("languages.json", `{"lua": {"file": "main.lua", "run": ["./main.lua"]}}`)
	s.rung("image", "add", "tools", "./saved.tar", "--languages", "languages.json").exits(0, "sha256:")
	listed := decode[map[string][]image.Image](s.rung("image", "list", "--json"))["images"]
	if len(listed) != 1 || listed[0].Name != "tools" || listed[0].Languages["lua"].File != "main.lua" {
		t.Errorf("the images are %+v", listed)
	}
	s.rung("image", "remove", "tools").exits(0)
	s.rung("image", "remove", "tools").exits(1, "tools")
	if left := s.rung("image", "list").exits(0).stdout; strings.Contains(left, "tools") {
		t.Errorf("the list is still %s", left)
	}
}
