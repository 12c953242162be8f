package strictjson

import (
	"fmt"
	"reflect"
	"strings"
)

const (
	// unlike is the distance from which two names have nothing to do with each other.
	unlike = 3
	// longestName keeps the search cheap, whatever is sent.
	longestName = 64
)

// suggest names the field that was likely meant, in the struct or one level
// down, and otherwise lists the struct's fields.
func suggest(t reflect.Type, given string) string {
	names := fieldsOf(t).names
	best, least := "", unlike
	consider := func(prefix, name string) {
		if d := distance(fold(given[:min(len(given), longestName)]), fold(name)); d < least {
			best, least = prefix+name, d
		}
	}
	for _, name := range names {
		consider("", name)
	}
	for i, name := range names {
		if inner := fieldsOf(t).all[i].Type; inner.Kind() == reflect.Struct && inner != timeType {
			for _, innerName := range fieldsOf(inner).names {
				consider(name+".", innerName)
			}
		}
	}
	if best != "" {
		return fmt.Sprintf("did you mean %q?", best)
	}
	if len(names) == 0 {
		return "there are no fields here, so leave it out"
	}
	return "the fields here are " + strings.Join(names, ", ")
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

func fold(name string) string { return separators.Replace(strings.ToLower(name)) }

// distance counts edits, but one name starting or ending the other counts as
// two, and short names must be closer to count at all.
func distance(given, name string) int {
	d := edits(given, name)
	short, long := given, name
	if len(short) > len(long) {
		short, long = long, short
	}
	switch {
	case len(short) >= 4 && (strings.HasPrefix(long, short) || strings.HasSuffix(long, short)):
		return min(d, 2)
	case d > (len(long)+1)/4:
		return unlike
	}
	return d
}

// edits is the fewest insertions, deletions, changes and swaps of neighbours that turn a into b.
func edits(a, b string) int {
	cost := make([][]int, len(a)+1)
	for i := range cost {
		cost[i] = make([]int, len(b)+1)
		for j := range cost[i] {
			switch {
			case i == 0 || j == 0:
				cost[i][j] = i + j
			case a[i-1] == b[j-1]:
				cost[i][j] = cost[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				cost[i][j] = 1 + min(cost[i-1][j], cost[i][j-1], cost[i-2][j-2])
			default:
				cost[i][j] = 1 + min(cost[i-1][j], cost[i][j-1], cost[i-1][j-1])
			}
		}
	}
	return cost[len(a)][len(b)]
}
