package main

import (
	"context"
	"debug/buildinfo"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/rung/rung/gvisor/runsc"
	"github.com/rung/rung/internal/cachedir"
	"github.com/rung/rung/wasm/cpython"
	"github.com/rung/rung/wasm/engine"
	"github.com/rung/rung/wasm/npm"
	"github.com/rung/rung/wasm/quickjs"
)

const preface = `Rung's own code states no licence.

This release also holds the work of others, under the notices in these folders of licences/.

  engines/   The Wasm engines. python-tuned covers Python and the libraries that are linked with it.
             The stock Python and QuickJS come with their packagers' notices only, so Python's is the
             one in python-tuned, and QuickJS-NG's is taken from another package of that engine.
  go/        Go itself, and each module that is linked into a program:

`

// npmNotices are the notices of the engines that come through npm, by their place under engines/.
func npmNotices() map[string]npm.Pin {
	beside := func(i engine.Interpreter, file, sum string) npm.Pin {
		return npm.Pin{Package: i.Describe().Source.(npm.Pin).Package, File: file, SHA256: sum}
	}
	return map[string]npm.Pin{
		"python/LICENSE":     beside(cpython.Stock(), "LICENSE", "72d7e8a0cc436778f5bb7a488fbb123d3e8f8cfa27cf0bc9846e49b1b71ece05"),
		"python/README.md":   beside(cpython.Stock(), "README.md", "42b3f0ecb1054f00894f33cf1f6794cf11ebc7a3b6b4695d62006933d85be2fc"),
		"javascript/LICENSE": beside(quickjs.New(), "LICENSE", "f7735da3b2531ddf451937117343cfadb853fd8054b499e7a70695dc57ffd184"),
		"javascript/LICENSE.quickjs-ng": {
			Package: "@jitl/quickjs-ng-wasmfile-release-sync@0.31.0", File: "LICENSE",
			SHA256: "b534a485f87ce5e77284677c14794701cd5d6061b195f6c33d184ba2821f145b",
		},
	}
}

func (r *release) gatherNotices(ctx context.Context) error {
	licences := filepath.Join(r.tree, docs, "licences")
	if err := r.engineNotices(ctx, filepath.Join(licences, "engines")); err != nil {
		return err
	}
	modules, err := r.linkedModules()
	if err != nil {
		return err
	}
	folders, err := output(ctx, r.checkout, nil, "go", "env", "GOROOT", "GOMODCACHE")
	if err != nil {
		return err
	}
	goRoot, moduleCache, _ := strings.Cut(folders, "\n")
	if err := place(filepath.Join(goRoot, "LICENSE"), filepath.Join(licences, "go", "LICENSE")); err != nil {
		return err
	}
	for _, module := range modules {
		dir, err := moduleFolder(ctx, moduleCache, module)
		if err == nil {
			err = copyNotices(dir, filepath.Join(licences, "go", module))
		}
		if err != nil {
			return fmt.Errorf("the notices of %s: %w", module, err)
		}
	}
	return write(filepath.Join(r.tree, docs, "copyright"), []byte(preface+"    "+strings.Join(modules, "\n    ")+"\n"))
}

func (r *release) engineNotices(ctx context.Context, to string) error {
	for name, pin := range npmNotices() {
		entry := filepath.Join(r.cacheDir, "notices", cachedir.Key(pin.SHA256))
		err := cachedir.Ensure(ctx, entry, func(tmp string) error {
			text, err := pin.Fetch(ctx)
			return errors.Join(err, write(filepath.Join(tmp, "text"), text))
		})
		if err == nil {
			err = place(filepath.Join(entry, "text"), filepath.Join(to, name))
		}
		if err != nil {
			return err
		}
	}
	tuned, err := engine.InCache(r.cacheDir, cpython.Tuned()).Install(ctx, r.progress)
	if err != nil {
		return err
	}
	return place(filepath.Join(tuned, "licences"), filepath.Join(to, "python-tuned"))
}

// linkedModules asks the programs themselves, and returns each module as path@version.
func (r *release) linkedModules() ([]string, error) {
	modules := map[string]bool{}
	if r.os == "linux" {
		modules[runsc.Module] = true
	}
	err := filepath.Walk(r.tree, func(path string, file fs.FileInfo, err error) error {
		if err != nil || file.IsDir() || file.Mode()&0o100 == 0 {
			return err
		}
		// runsc's helpers are in C.
		if info, err := buildinfo.ReadFile(path); err == nil {
			for _, dep := range info.Deps {
				if dep.Replace != nil {
					dep = dep.Replace
				}
				modules[dep.Path+"@"+dep.Version] = true
			}
		}
		return nil
	})
	return slices.Sorted(maps.Keys(modules)), err
}

var capital = regexp.MustCompile(`[A-Z]`)

// moduleFolder downloads a module only if Go's cache has lost it since it was linked.
func moduleFolder(ctx context.Context, cache, module string) (string, error) {
	dir := filepath.Join(cache, capital.ReplaceAllStringFunc(module, func(c string) string { return "!" + strings.ToLower(c) }))
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	// Outside the checkout, so that go.sum stays as it is.
	said, err := output(ctx, "/", nil, "go", "mod", "download", "-json", module)
	var got struct{ Dir, Error string }
	if json.Unmarshal([]byte(said), &got) == nil && got.Error != "" {
		err = errors.New(got.Error)
	}
	return got.Dir, err
}

var noticeName = regexp.MustCompile(`(?i)^((un)?licen[cs]e|copying|copyright|notice|patents|authors)([-_.]\w+)*$`)

// copyNotices takes a module's notices from all its folders. One that has none can't be shipped.
func copyNotices(from, to string) error {
	found := false
	err := fs.WalkDir(os.DirFS(from), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && entry.Name() == "testdata":
			return fs.SkipDir
		case entry.IsDir() || !noticeName.MatchString(entry.Name()) || filepath.Ext(name) == ".go":
			return nil
		}
		found = true
		return place(filepath.Join(from, name), filepath.Join(to, name))
	})
	if err == nil && !found {
		return errors.New("it has no licence file; replace the dependency")
	}
	return err
}
