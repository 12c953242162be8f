package differential

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rung/rung/api"
)

// program is one entry of a topic's file:
//
//	=== its name [climbs | differs] [fails]
//	its code
//	--- stdin | args | env | file PATH
//	that input; arguments and NAME=value are one to a line
//
// A program that climbs must report a need on Wasm, and any other must not.
// One that differs shows a difference that docs/python.md lists.
// One that fails must end in an error on Linux, and any other must not, so
// that a slip in a program can't pass for agreement.
type program struct {
	name                   string
	climbs, differs, fails bool
	request                api.RunRequest
}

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
	var p program
	p.name, p.fails = strings.CutSuffix(entry.title, " [fails]")
	p.name, p.climbs = strings.CutSuffix(p.name, " [climbs]")
	p.name, p.differs = strings.CutSuffix(p.name, " [differs]")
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
