package differential

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/wasm"
)

// program is one entry of a topic's file:
//
//	=== its name [climbs | differs] [stock climbs | stock differs | stock agrees] [fails]
//	its code
//	--- stdin | args | env | file PATH
//	that input; arguments and NAME=value are one to a line
//
// A program that climbs must report a need on Wasm, and any other must not.
// One that differs shows a difference that docs/python.md lists.
// The stock engine does as the tuned one does, unless it has a mark of its own.
// One that fails must end in an error on Linux, and any other must not, so
// that a slip in a program can't pass for agreement.
type program struct {
	name    string
	marks   map[wasm.PythonEngine]string
	fails   bool
	request api.RunRequest
}

const agrees, climbs, differs = "agrees", "climbs", "differs"

var title = regexp.MustCompile(`^([^\[]+?)(?: \[(climbs|differs)\])?(?: \[stock (agrees|climbs|differs)\])?( \[fails\])?$`)

func corpus(t *testing.T) []program {
	t.Helper()
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil {
		t.Fatal(err)
	}
	var programs []program
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, entry := range sections(string(text), "===")[1:] {
			p := parse(t, entry)
			p.name = strings.TrimSuffix(filepath.Base(path), ".txt") + "/" + p.name
			programs = append(programs, p)
		}
	}
	return programs
}

func parse(t *testing.T, entry section) program {
	t.Helper()
	m := title.FindStringSubmatch(entry.title)
	if m == nil {
		t.Fatalf("%q has a mark that is unknown or out of order", entry.title)
	}
	p := program{name: m[1], fails: m[4] != "", marks: map[wasm.PythonEngine]string{
		wasm.Tuned: cmp.Or(m[2], agrees), wasm.Stock: cmp.Or(m[3], m[2], agrees),
	}}
	for _, part := range sections(entry.body, "---") {
		lines := strings.Split(strings.TrimSuffix(part.body, "\n"), "\n")
		switch kind, path, _ := strings.Cut(part.title, " "); kind {
		case "":
			p.request.Code = part.body
		case "stdin":
			p.request.Stdin = part.body
		case "args":
			p.request.Args = lines
		case "env":
			p.request.Env = map[string]string{}
			for _, line := range lines {
				name, value, _ := strings.Cut(line, "=")
				p.request.Env[name] = value
			}
		case "file":
			p.request.Files = append(p.request.Files, api.InputFile{Path: path, Content: part.body})
		default:
			t.Fatalf("%s: no input is called %q", p.name, part.title)
		}
	}
	return p
}

type section struct{ title, body string }

// sections cuts text at each line that starts with the mark. The first section has no title.
func sections(text, mark string) []section {
	all := []section{{}}
	for line := range strings.Lines(text) {
		if title, ok := strings.CutPrefix(line, mark+" "); ok {
			all = append(all, section{title: strings.TrimSpace(title)})
		} else {
			all[len(all)-1].body += line
		}
	}
	return all
}
