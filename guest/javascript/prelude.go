package javascript

import (
	"embed"
	"io/fs"

	"github.com/rung/rung/guest/javascript/cell"
)

//go:embed prelude/*.js
var prelude embed.FS

// Prelude gives the CommonJS modules that make QuickJS act as Node, by the
// names that they require each other by. "./loader.js" loads the rest.
func Prelude() map[string]string {
	sources := map[string]string{}
	for _, files := range []fs.FS{prelude, cell.Files} {
		// Embedded files can't fail to be read.
		_ = fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, _ error) error {
			if text, err := fs.ReadFile(files, path); err == nil {
				sources["./"+entry.Name()] = string(text)
			}
			return nil
		})
	}
	return sources
}
