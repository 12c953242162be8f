// Package pkgspec reads the entries of a request's packages.
package pkgspec

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rung/rung/api"
)

// Manager is a package manager, and the prefix of its entries.
type Manager string

// The managers.
const (
	Pip Manager = "pip"
	NPM Manager = "npm"
)

const (
	maxEntries    = 200
	maxEntryBytes = 512

	pipName   = `[A-Za-z0-9](?:[A-Za-z0-9._-]*[A-Za-z0-9])?`
	pipClause = `(?:===?|[<>]=?|[~!]=) *[A-Za-z0-9][A-Za-z0-9.*+!_-]*`
	npmName   = `(?:@[A-Za-z0-9][A-Za-z0-9._-]*/[A-Za-z0-9_]|[A-Za-z0-9])[A-Za-z0-9._-]*`
)

var (
	pipEntry   = regexp.MustCompile(`^(` + pipName + `) *(?:\[ *(` + pipName + `(?: *, *` + pipName + `)*) *\])? *(` + pipClause + `(?: *, *` + pipClause + `)*)?$`)
	npmEntry   = regexp.MustCompile(`^(` + npmName + `)(?:@([A-Za-z0-9*^~<>=][A-Za-z0-9.*^~<>=|+ -]*))?$`)
	separators = regexp.MustCompile(`[-_.]+`)
	// Either manager takes a word with such an ending for a file.
	archive = regexp.MustCompile(`(?i)\.(whl|zip|tgz|tar|tar\.[a-z0-9]+)(\[|$)`)
)

// Spec is one package, in its one spelling.
type Spec struct {
	Manager Manager
	Name    string
	// Wish is what follows the name: extras and versions.
	Wish string
}

func (s Spec) String() string { return string(s.Manager) + ":" + s.Name + s.Wish }

// For gives the manager of a bare name in a run of a canonical language.
func For(language string) Manager {
	if language == api.JavaScript || language == api.TypeScript {
		return NPM
	}
	return Pip
}

// Parse reads an entry. One with no prefix is bare's. An error completes "… isn't valid; ".
func Parse(entry string, bare Manager) (Spec, error) {
	manager, text := bare, strings.Trim(entry, " ")
	if prefix, rest, ok := strings.Cut(text, ":"); ok && (prefix == string(Pip) || prefix == string(NPM)) {
		manager, text = Manager(prefix), rest
	}
	switch {
	case text == "" || len(entry) > maxEntryBytes:
		return Spec{}, fmt.Errorf("a package is 1 to %d bytes", maxEntryBytes)
	case text[0] == '-':
		return Spec{}, errors.New("an installer's options aren't taken, nor anything else that starts with a dash")
	case strings.Contains(text, ":"):
		return Spec{}, errors.New("URLs, git addresses and aliases aren't taken, and the only prefixes are pip: and npm:; name a package of the index")
	case strings.ContainsAny(text[:1], "./~") || text[0] != '@' && strings.ContainsAny(text, `/\`) || archive.MatchString(text):
		return Spec{}, errors.New("paths, files and repositories aren't taken; name a package of the index")
	case manager == NPM:
		return parseNPM(text)
	}
	return parsePip(text)
}

func parsePip(text string) (Spec, error) {
	m := pipEntry.FindStringSubmatch(text)
	if m == nil {
		return Spec{}, errors.New("pip's packages look like name, name==1.2 or name[extra]>=1,<2; put npm: before one of npm's")
	}
	s := Spec{Manager: Pip, Name: pipSpelling(m[1]), Wish: sorted(m[3])}
	if m[2] != "" {
		s.Wish = "[" + sorted(pipSpelling(m[2])) + "]" + s.Wish
	}
	return s, nil
}

func pipSpelling(name string) string { return separators.ReplaceAllString(strings.ToLower(name), "-") }

// sorted orders a list that has commas, and takes its spaces out.
func sorted(list string) string {
	return strings.Join(slices.Compact(slices.Sorted(strings.SplitSeq(strings.ReplaceAll(list, " ", ""), ","))), ",")
}

// parseNPM keeps the letter case, by which some of npm's older packages differ.
func parseNPM(text string) (Spec, error) {
	m := npmEntry.FindStringSubmatch(text)
	if m == nil {
		return Spec{}, errors.New("npm's packages look like name, name@1.2 or @scope/name@^1; put pip: before one of pip's")
	}
	s := Spec{Manager: NPM, Name: m[1]}
	if m[2] != "" {
		s.Wish = "@" + strings.Join(strings.Fields(m[2]), " ")
	}
	return s, nil
}

// Check accepts an entry that is valid in a run of some language.
func Check(entry string) error {
	likeliest := Pip
	if strings.Contains(entry, "@") {
		likeliest = NPM
	}
	_, err := Parse(entry, likeliest)
	if err != nil && !strings.Contains(entry, ":") && npmEntry.MatchString(entry) {
		_, err = Parse(entry, NPM)
	}
	return err
}

// List is sorted, and has no repeats.
type List []Spec

// ParseList reads a request's packages. An error is an *api.Error.
func ParseList(entries []string, bare Manager) (List, error) {
	if len(entries) > maxEntries {
		return nil, api.Errorf(api.CodeInvalidRequest, "packages: has %d entries; send at most %d", len(entries), maxEntries)
	}
	var list List
	for i, entry := range entries {
		s, err := Parse(entry, bare)
		if err != nil {
			return nil, api.Errorf(api.CodeInvalidRequest, "packages[%d]: %.80q isn't valid; %v", i, entry, err)
		}
		list = append(list, s)
	}
	slices.SortFunc(list, func(a, b Spec) int { return cmp.Compare(a.String(), b.String()) })
	return slices.Compact(list), nil
}

// Of gives one manager's packages, as its command takes them.
func (l List) Of(m Manager) (args []string) {
	for _, s := range l {
		if s.Manager == m {
			args = append(args, s.Name+s.Wish)
		}
	}
	return args
}
