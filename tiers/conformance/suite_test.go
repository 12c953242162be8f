package conformance

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rung/rung/image/debian"
	"github.com/rung/rung/internal/cachedir"
	"github.com/rung/rung/internal/servertest"
)

// fetchSuite returns the folder of Debian's copy of the tests for a runtime, such as "CPython 3.13.5".
func fetchSuite(t *testing.T, runtime string) string {
	t.Helper()
	version := strings.TrimPrefix(runtime, "CPython ")
	python := "python" + version[:strings.LastIndex(version, ".")]
	entry := filepath.Join(servertest.CacheDir(t), "cpython-"+cachedir.Key(debian.Release, version))
	err := cachedir.Ensure(t.Context(), entry, func(dir string) error {
		root := filepath.Join(dir, "root")
		// test.support is packed with the standard library.
		for _, part := range []string{"stdlib", "testsuite"} {
			got, err := debian.Unpack(t.Context(), debian.Release, "lib"+python+"-"+part, root)
			if err != nil {
				return err
			}
			if !strings.HasPrefix(got.Version, version+"-") {
				return fmt.Errorf("the engine is %s, but Debian has %s; remove the engine from the cache and run `rung setup`", runtime, got.Version)
			}
		}
		return cmp.Or(os.Rename(filepath.Join(root, "usr/lib", python, "test"), filepath.Join(dir, "test")), os.RemoveAll(root))
	})
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Join(entry, "test")
}

var (
	// mention finds where a test imports from its package, or quotes the name of what may be a file or folder of data.
	mention = regexp.MustCompile(`\btest\.(\w+)|from test import (\([^)]*|.*)|["'](\w+(?:data|encodings|\.[a-z]{3,5}))["'/]`)
	word    = regexp.MustCompile(`[\w.]+`)
)

// filesOf gathers a module, and all of the suite that it mentions, by their paths in a workspace.
func filesOf(suite fs.FS, module string) (map[string][]byte, error) {
	files := map[string][]byte{}
	seen := map[string]bool{}
	for names := []string{"__init__", "support", strings.Split(module, ".")[0]}; len(names) > 0; names = names[1:] {
		name := names[0]
		if seen[name] {
			continue
		}
		seen[name] = true
		if _, err := fs.Stat(suite, name); err != nil {
			name += ".py"
		}
		err := fs.WalkDir(suite, name, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return nil // Most mentions name nothing.
			}
			files["test/"+path], err = fs.ReadFile(suite, path)
			if strings.HasSuffix(path, ".py") && name != "support" {
				for _, found := range mention.FindAllStringSubmatch(string(files["test/"+path]), -1) {
					names = append(names, word.FindAllString(found[1]+found[2]+found[3], -1)...)
				}
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}
