// Command crosscheck type-checks the programs for the systems that the tests
// don't run on. That takes seconds, where compiling for each takes minutes.
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
)

var targets = []struct{ os, arch, programs string }{
	{"linux", "arm64", "./cmd/..."}, {"darwin", "arm64", "./cmd/rung"}, {"darwin", "amd64", "./cmd/rung"},
}

// listed is a package as `go list` gives it.
type listed struct {
	ImportPath, Dir string
	GoFiles         []string
	ImportMap       map[string]string
	Module          struct{ Main bool }
}

// importer finds a package among those that are checked already.
type importer struct {
	checked map[string]*types.Package
	renamed map[string]string
}

func (i importer) Import(path string) (*types.Package, error) {
	if vendored, ok := i.renamed[path]; ok {
		path = vendored
	}
	if found := i.checked[path]; found != nil {
		return found, nil
	}
	return nil, errors.New("it isn't built for this target")
}

// sources parses each file once, for all targets.
type sources struct {
	positions *token.FileSet
	parsed    map[string]*ast.File
}

func (s sources) of(p listed) (files []*ast.File, err error) {
	for _, name := range p.GoFiles {
		path := filepath.Join(p.Dir, name)
		if s.parsed[path] == nil {
			if s.parsed[path], err = parser.ParseFile(s.positions, path, nil, parser.SkipObjectResolution); err != nil {
				return nil, err
			}
		}
		files = append(files, s.parsed[path])
	}
	return files, nil
}

func (s sources) check(goos, arch, programs string) error {
	list := exec.Command("go", "list", "-deps", "-json=ImportPath,Dir,GoFiles,ImportMap,Module", programs)
	list.Env, list.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+goos, "GOARCH="+arch), os.Stderr
	out, err := list.Output()
	if err != nil {
		return err
	}
	var faults []error
	checked := map[string]*types.Package{"unsafe": types.Unsafe}
	// Each package comes after those that it imports.
	for packages := json.NewDecoder(bytes.NewReader(out)); packages.More(); {
		var p listed
		if err := packages.Decode(&p); err != nil {
			return err
		}
		files, err := s.of(p)
		if err != nil {
			return err
		}
		config := types.Config{
			Importer: importer{checked, p.ImportMap}, Sizes: types.SizesFor("gc", arch), IgnoreFuncBodies: !p.Module.Main,
			Error: func(err error) { faults = append(faults, err) },
		}
		if checked[p.ImportPath] == nil {
			checked[p.ImportPath], _ = config.Check(p.ImportPath, s.positions, files, nil)
		}
	}
	return errors.Join(faults...)
}

func main() {
	debug.SetGCPercent(400)
	s, status := sources{token.NewFileSet(), map[string]*ast.File{}}, 0
	for _, t := range targets {
		if err := s.check(t.os, t.arch, t.programs); err != nil {
			fmt.Fprintf(os.Stderr, "for %s/%s:\n%v\n", t.os, t.arch, err)
			status = 1
		}
	}
	os.Exit(status)
}
