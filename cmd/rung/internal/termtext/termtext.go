// Package termtext keeps text from a server or a program from driving a
// terminal: what a terminal would obey, it shows as an escape.
package termtext

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// Line is for a table's cell or a name: no line breaks or tabs either.
func Line(s string) string { return escape(s, "") }

// Lines is for a message that may span lines.
func Lines(s string) string { return escape(s, "\n\t") }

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
