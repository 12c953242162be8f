package debian

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

//go:embed build.sh
var buildScript string

// maxJobs bounds the compilers that run at once, each of which takes some hundreds of MiB.
const maxJobs = 8

// Recipe describes a build from Debian's sources.
type Recipe struct {
	// Release is a code name, such as "trixie".
	Release string
	// Packages are the tools, and Sources the source packages that the Makefile finds under src/.
	Packages, Sources []string
	// Files hold a Makefile that fills out/. A line that it prints after "stage: " is progress.
	Files fs.FS
}

// Build runs a recipe in a system that is then thrown away, and puts what it made into dir.
func Build(ctx context.Context, recipe Recipe, dir string, progress func(string)) error {
	if err := Check(recipe.Release); err != nil {
		return err
	}
	// Within dir, so that whoever clears up after a crash clears this too.
	scratch, err := os.MkdirTemp(dir, ".build")
	if err != nil {
		return err
	}
	files := filepath.Join(scratch, "recipe")
	if err = os.CopyFS(files, recipe.Files); err == nil {
		err = job{
			release: recipe.Release, target: os.DevNull, progress: progress,
			args: []string{
				"--variant=essential", "--format=null", "--include=make,dpkg-dev," + strings.Join(recipe.Packages, ","),
				"--dpkgopt=force-unsafe-io", "--skip=cleanup",
				`--customize-hook=mkdir "$1/build"`, "--customize-hook=sync-in " + quoted(files) + " /build",
				`--customize-hook=sh -c "$RUNG_BUILD" build "$1"`, "--customize-hook=sync-out /build/out " + quoted(dir),
			},
			env: []string{
				"RUNG_BUILD=" + buildScript, "RUNG_SOURCES=" + strings.Join(recipe.Sources, " "),
				fmt.Sprint("RUNG_JOBS=", min(runtime.GOMAXPROCS(0), maxJobs)),
			},
			stages: buildStages,
		}.runAsAnyone(ctx, scratch)
	}
	return errors.Join(err, os.RemoveAll(scratch))
}

var buildStages = map[string]string{
	"I: running apt-get update":        "reading Debian's package lists",
	"I: installing essential packages": "installing a throwaway tool chain",
}

// quoted makes a path one word of a hook that mmdebstrap carries out itself.
func quoted(path string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(path) + `"`
}
