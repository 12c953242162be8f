package pkgspec

import (
	"fmt"
	"slices"
	"strings"
)

// Names is an operator's list of the packages that may be asked for. An empty one allows all.
type Names []Spec

// UnmarshalText reads names with commas between them. A bare one is pip's, and a final * stands for any ending.
func (n *Names) UnmarshalText(text []byte) error {
	for entry := range strings.SplitSeq(string(text), ",") {
		entry = strings.TrimSpace(entry)
		// A letter in the star's place makes a name of any stem that one can have.
		stem, open := strings.CutSuffix(entry, "*")
		if open {
			stem += "x"
		}
		s, err := Parse(stem, Pip)
		if err != nil || s.Wish != "" {
			return fmt.Errorf("%q isn't a package's name; list names with no versions, such as rich,acme-*,npm:lodash,npm:@acme/*", entry)
		}
		if open {
			s.Name = strings.TrimSuffix(s.Name, "x") + "*"
		}
		*n = append(*n, s)
	}
	return nil
}

// Allow reports whether a package may be asked for, in any version.
func (n Names) Allow(s Spec) bool {
	return len(n) == 0 || slices.ContainsFunc(n, func(listed Spec) bool {
		stem, open := strings.CutSuffix(listed.Name, "*")
		return listed.Manager == s.Manager && (s.Name == stem || open && strings.HasPrefix(s.Name, stem))
	})
}
