package image_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/rung/rung/image"
	tt "github.com/rung/rung/image/internal/tartest"
)

func TestEverySourceGivesTheSameFile(t *testing.T) {
	store, _, _ := newStore(t)
	img := ociImage(runtime.GOARCH, []string{"PATH=/opt/bin", "HOME=/root", "broken", "A=b=c"},
		layer{tt.File("opt/gone", "1"), tt.File("opt/kept", "2")},
		layer{tt.File("opt/.wh.gone", ""), tt.HardLink("opt/twin", "opt/kept")})
	index := indexOf(ociImage("mips", nil, layer{tt.File("foreign", "")}), img)
	ref := startRegistry(t, nil)
	check(remote.WriteIndex(ref, index))

	digests := map[string]bool{}
	for name, source := range map[string]string{
		"registry": ref.String(),
		"layout":   asLayout(t, index),
		"nested":   asLayout(t, mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: index})),
		"saved":    asSaved(t, img),
	} {
		added := add(t, store, name, source, nil)
		digests[added.Digest] = true
		if sum := fmt.Sprintf("sha256:%x", sha256.Sum256(must(os.ReadFile(added.Path)))); added.Digest != sum {
			t.Errorf("%s: the digest is %s, and the file's is %s", name, added.Digest, sum)
		}
		if mode := must(os.Stat(added.Path)).Mode(); mode != 0o444 {
			t.Errorf("%s: the file's mode is %v", name, mode)
		}
		if !slices.Equal(added.Env, []string{"PATH=/opt/bin", "A=b=c"}) {
			t.Errorf("%s: env is %q", name, added.Env)
		}
		if got := contents(t, added); got["opt/gone"] != "" || got["opt/twin"] != "2" || got["mnt/data"] != "-> /workspace" {
			t.Errorf("%s holds %q", name, got)
		}
	}
	if len(digests) != 1 {
		t.Errorf("the digests differ: %v", digests)
	}
}

func TestARegistryGetsDockersLogin(t *testing.T) {
	store, _, _ := newStore(t)
	ref := startRegistry(t, func(r *http.Request) bool { _, password, _ := r.BasicAuth(); return password == "test" })
	check(remote.Write(ref, native(tt.File("f", "1")), remote.WithAuth(&authn.Basic{Username: "me", Password: "test"})))

	_, err := store.Add(t.Context(), "private", ref.String(), nil, nil)
	wantError(t, err, "401 Unauthorized: log in [2J first")

	config := fmt.Sprintf(`{"auths": {%q: {"username": "me", "password": "test"}}}`, ref.Context().RegistryStr())
	check(os.WriteFile(filepath.Join(os.Getenv("DOCKER_CONFIG"), "config.json"), []byte(config), 0o600))
	add(t, store, "private", ref.String(), nil)
}

func TestABadSourceLeavesTheOldImageAndNothingElse(t *testing.T) {
	store, cacheDir, _ := newStore(t)
	old := add(t, store, "tools", asSaved(t, native(tt.File("f", "old"))), nil)

	ref := startRegistry(t, nil)
	good, other := native(tt.File("f", "good")), native(tt.File("f", "other"))
	elsewhere := ref.Context().Tag("elsewhere")
	check(remote.Write(elsewhere, must(mutate.Append(good, mutate.Addendum{
		Layer: must(other.Layers())[0], URLs: []string{"http://" + ref.Context().RegistryStr() + "/layer"},
	}))))
	swapped := asLayout(t, indexOf(good))
	blob := filepath.Join(swapped, "blobs", "sha256", must(must(good.Layers())[0].Digest()).Hex)
	check(errors.Join(os.Remove(blob), os.WriteFile(blob, tt.Stream(tt.File("f", "swapped")), 0o644)))

	for source, want := range map[string]string{
		ref.String():                           "MANIFEST_UNKNOWN",
		elsewhere.String():                     "outside its registry",
		filepath.Join(t.TempDir(), "absent"):   "no such file",
		"not a reference":                      "neither a file",
		"":                                     "neither a file",
		os.DevNull:                             "save the image to a file",
		t.TempDir():                            "not an OCI layout",
		blob:                                   "docker save",
		swapped:                                "doesn't match its digest",
		asLayout(t, indexOf(good, other)):      "has 2 images",
		asSaved(t, ociImage("mips", nil)):      `built for "linux/mips"`,
		asSaved(t, native(tt.Dir("../above"))): "outside the image",
	} {
		_, err := store.Add(t.Context(), "tools", source, nil, nil)
		wantError(t, err, want)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if _, err := store.Add(ctx, "tools", asSaved(t, good), nil, func(string) { cancel() }); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled Add gave %v", err)
	}

	if now, err := store.Get("tools"); err != nil || now.Digest != old.Digest {
		t.Errorf("Get gave %v, %v", now, err)
	}
	if left := must(filepath.Glob(cacheDir + "/images/*")); len(left) != 1 {
		t.Errorf("the cache holds %q", left)
	}
}

func TestBadNamesAndLanguagesAreRefused(t *testing.T) {
	store, _, _ := newStore(t)
	source := asSaved(t, native(tt.Program("bin/cc", ""), tt.File("bin/text", "")))
	for _, name := range []string{"", "default", "../up", "Upper", ".hidden", "a/b"} {
		_, err := store.Add(t.Context(), name, source, nil, nil)
		wantError(t, err, "can't name an image")
	}
	run := []string{"cc"}
	for want, languages := range map[string]map[string]image.Language{
		"a name is":        {"c c": {File: "main.c", Run: run}},
		"built-in python":  {"PY": {File: "main.c", Run: run}},
		"twice":            {"c": {File: "main.c", Run: run}, "C": {File: "main.c", Run: run}},
		"plain file name":  {"c": {File: "../main.c", Run: run}},
		"run must":         {"c": {File: "main.c"}},
		"compile must":     {"c": {File: "main.c", Compile: []string{""}, Run: run}},
		"NUL":              {"c": {File: "main.c", Run: []string{"cc", "\x00"}}},
		`command "gcc"`:    {"c": {File: "main.c", Compile: []string{"gcc"}, Run: run}},
		`command "/bin/te`: {"c": {File: "main.c", Run: []string{"/bin/text"}}},
	} {
		_, err := store.Add(t.Context(), "tools", source, languages, nil)
		wantError(t, err, want)
	}
}

func TestRuntimesAreReadFromTheFiles(t *testing.T) {
	store, _, _ := newStore(t)
	python := layer{tt.Program("usr/bin/python3.12", ""), tt.Symlink("usr/bin/python3", "python3.12")}
	dpkg := tt.File("var/lib/dpkg/status", "Package: bash\nStatus: ok\nVersion: 1:5.2.1-2\n\nPackage: python3.12\nVersion: 3.12.4-1\n\nPackage: nodejs\nVersion: 20.1.0\n")
	for name, c := range map[string]struct {
		env       []string
		files     layer
		want      map[string]string
		languages []string
	}{
		"none":     {nil, layer{dpkg}, nil, []string{"c++"}},
		"unlisted": {nil, python, map[string]string{"python": "CPython 3.12"}, []string{"c++", "python"}},
		"dpkg": {
			nil, append(layer{dpkg, tt.Program("bin/bash", "")}, python...),
			map[string]string{"python": "CPython 3.12.4", "bash": "GNU bash 5.2.1"}, []string{"bash", "c++", "python"},
		},
		"apk": {
			nil, layer{tt.File("lib/apk/db/installed", "C:x\nP:nodejs\nV:22.3.0-r1\n"), tt.Program("usr/bin/node", "")},
			map[string]string{"javascript": "Node.js 22.3.0"}, []string{"c++", "javascript", "typescript"},
		},
		"env": {
			[]string{"PATH=/opt/bin:/usr/bin", "PYTHON_VERSION=3.14.1"}, append(layer{dpkg, tt.Program("opt/bin/python3", "")}, python...),
			map[string]string{"python": "CPython 3.14.1"}, []string{"c++", "python"},
		},
	} {
		declared := map[string]image.Language{"C++": {File: "main.cc", Run: []string{"./main.cc"}}}
		img := add(t, store, name, asSaved(t, ociImage(runtime.GOARCH, c.env, c.files)), declared)
		if languages := must(store.Languages(name)); !maps.Equal(img.Runtimes, c.want) || !slices.Equal(languages, c.languages) {
			t.Errorf("%s has %q and runs %q", name, img.Runtimes, languages)
		}
	}
}
