package cpython

import (
	"context"
	"embed"
	"io/fs"
	"strings"

	"github.com/rung/rung/image/debian"
	"github.com/rung/rung/internal/cachedir"
	"github.com/rung/rung/wasm/engine"
	"github.com/rung/rung/wasm/libm"
)

//go:embed recipe/*.* recipe/Makefile
var recipeFiles embed.FS

// Tuned returns the interpreter that is built from Debian's source of the default image's Python.
func Tuned() engine.Interpreter {
	files, _ := fs.Sub(recipeFiles, "recipe")
	words := func(name string) []string {
		text, _ := fs.ReadFile(files, name)
		return strings.Fields(string(text))
	}
	return interpreter{cRecursionLimit: 10_000, description: engine.Description{
		Name: "python-tuned", Runtime: "CPython 3.13",
		Source: build{Release: debian.Release, Packages: words("packages.txt"), Sources: words("sources.txt"), Files: files},
		NamedMaths: map[string]libm.Function{
			"exp": libm.Exp, "log": libm.Log, "log2": libm.Log2, "log10": libm.Log10, "pow": libm.Pow, "hypot": libm.Hypot,
			"sin": libm.Sin, "cos": libm.Cos, "tan": libm.Tan, "asin": libm.Asin, "acos": libm.Acos, "atan": libm.Atan, "atan2": libm.Atan2,
		},
	}}
}

// build implements engine.Source. It takes whichever version Debian has at the time, and records it.
type build debian.Recipe

func (b build) Key() string {
	parts := []string{b.Release}
	entries, _ := fs.ReadDir(b.Files, ".")
	for _, entry := range entries {
		text, _ := fs.ReadFile(b.Files, entry.Name())
		parts = append(parts, entry.Name(), string(text))
	}
	return cachedir.Key(parts...)
}

func (b build) Check() error { return debian.Check(b.Release) }

func (b build) Install(ctx context.Context, dir string, progress func(string)) error {
	return debian.Build(ctx, debian.Recipe(b), dir, progress)
}
