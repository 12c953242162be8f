package conformance

import (
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

// entry is a line of a list, and the patterns for tests that are indented under it.
type entry struct {
	text     string
	patterns []string
}

func readList(t *testing.T, name string) []entry {
	t.Helper()
	text, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	var list []entry
	for line := range strings.Lines(string(text)) {
		switch words := strings.Fields(line); {
		case len(words) == 0 || line[0] == '#':
		case line[0] != '\t':
			list = append(list, entry{text: strings.TrimSpace(line)})
		case len(list) == 0:
			t.Fatalf("%s: %q is under no line", name, words)
		default:
			list[len(list)-1].patterns = append(list[len(list)-1].patterns, words...)
		}
	}
	for _, e := range list {
		for _, pattern := range e.patterns {
			if _, err := path.Match(pattern, ""); err != nil {
				t.Fatalf("%s: %s: %v", name, pattern, err)
			}
		}
	}
	return list
}

func matches(pattern, test string) bool {
	ok, _ := path.Match(pattern, strings.TrimRight(test, "'"))
	return ok
}

func covers(list []entry, test string) bool {
	return slices.ContainsFunc(list, func(e entry) bool {
		return slices.ContainsFunc(e.patterns, func(pattern string) bool { return matches(pattern, test) })
	})
}

// unexplained names the tests that differ from Linux, and that known doesn't cover.
func unexplained(results map[string]result, known []entry) []string {
	var names []string
	for name, r := range results {
		if r.differs() && !covers(known, name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
