package classifier

import (
	"slices"
	"strings"

	"github.com/rung/rung/api"
)

const (
	maxImports    = 64
	maxImportName = 128
)

// Needs is what a program takes to run. Each string completes "the program needs …".
type Needs struct {
	// Linux is something that the Wasm rung surely lacks, or "". Where reading
	// the code leaves doubt it is "", and the run itself finds out.
	Linux string
	// WasmOnly is true for a WASI module, which no other rung runs.
	WasmOnly bool
	// Imports are the first top-level modules that the code names, on any path through it.
	Imports []string
}

// Predict reads a request whose language is canonical. The result only chooses
// among allowed rungs, so a program that misleads it gains nothing.
func Predict(req *api.RunRequest) Needs {
	var found imports
	linux := ""
	switch req.Language {
	case api.WASIModule:
	case api.Python:
		found = scanPython(req.Code)
		if _, moved := req.Env["PYTHONPATH"]; !moved {
			linux = found.firstNotIn(req.Files)
		}
	case api.JavaScript, api.TypeScript:
		found = scanJavaScript(req.Code, req.Language == api.TypeScript)
		linux = found.firstNotIn(req.Files)
	default:
		linux = "the language " + req.Language
	}
	if need := extra(req); need != "" {
		linux = need
	} else if req.Image != "" && req.Image != api.DefaultImage {
		linux = "the image " + req.Image
	}
	return Needs{Linux: linux, WasmOnly: req.Language == api.WASIModule, Imports: found.all}
}

// extra is the first need that goes beyond a sandbox alone, or "".
func extra(req *api.RunRequest) string {
	switch {
	case wantsNetwork(req):
		return "the network"
	case wantsSecrets(req):
		return "secrets"
	case len(req.Packages) > 0:
		return "packages installed"
	case req.Session != "":
		return "a session"
	}
	return ""
}

// imports is what a scanner found.
type imports struct {
	all []string
	// lacking are those that are sure to be imported, and that Wasm doesn't have.
	lacking []string
}

func (f *imports) add(name string, lacking bool) {
	if name == "" || len(name) > maxImportName {
		return
	}
	if len(f.all) < maxImports && !slices.Contains(f.all, name) {
		f.all = append(f.all, name)
	}
	if lacking && len(f.lacking) < maxImports && !slices.Contains(f.lacking, name) {
		f.lacking = append(f.lacking, name)
	}
}

// firstNotIn names the first lacking module that none of the files could supply.
func (f *imports) firstNotIn(files []api.InputFile) string {
	if len(f.lacking) == 0 {
		return ""
	}
	own := map[string]bool{}
	for _, file := range files {
		for part := range strings.SplitSeq(file.Path, "/") {
			switch stem, kind, _ := strings.Cut(part, "."); kind {
			case "", "py", "pyc", "js", "mjs", "cjs", "ts":
				if slices.Contains(f.lacking, stem) {
					own[stem] = true
				}
			}
		}
	}
	for _, name := range f.lacking {
		if !own[name] {
			return "the module " + name
		}
	}
	return ""
}

func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}
