// Package termtext keeps text from a server or a program from driving a
// terminal: what a terminal would obey, it shows as an escape.
package termtext

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// Line is for a table's cell or a name: no line breaks or tabs either.
func Line(s string) string { return escape(s, "") }

// Lines is for a message that may span lines.
func Lines(s string) string { return escape(s, "\n\t") }

// colour matches the sequences that set colours and styles, and do nothing else.
var colour = regexp.MustCompile("\x1b\\[[0-9;:]*m")

// Output is for a program's output. It keeps colours, which it resets at the
// end, and the carriage returns of progress bars.
func Output(s string) string {
	const kept = "\n\t\r"
	var b strings.Builder
	done := 0
	for _, at := range colour.FindAllStringIndex(s, -1) {
		b.WriteString(escape(s[done:at[0]], kept))
		b.WriteString(s[at[0]:at[1]])
		done = at[1]
	}
	b.WriteString(escape(s[done:], kept))
	if done > 0 {
		b.WriteString("\x1b[0m")
	}
	return b.String()
}

// JSON escapes the controls that encoding/json leaves alone. The value is the same.
func JSON(document string) string {
	var b strings.Builder
	for _, r := range document {
		if r > '~' && obeyed(r) {
			_, _ = fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

func obeyed(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }

// escape also turns bytes that aren't UTF-8 into U+FFFD: alone, some are controls.
func escape(s, kept string) string {
	var b strings.Builder
	b.Grow(len(s))
	for _, r := range s {
		if obeyed(r) && !strings.ContainsRune(kept, r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}
