package quickjs

import (
	"bytes"
	"unicode/utf8"
)

const replacement = "\uFFFD"

// wellFormed replaces the lone surrogates that QuickJS encodes as if they were characters.
func wellFormed(p []byte) []byte {
	if utf8.Valid(p) {
		return p
	}
	p = bytes.Clone(p)
	for i := 0; i+2 < len(p); i++ {
		if p[i] == 0xed && p[i+1] >= 0xa0 {
			copy(p[i:], replacement)
		}
	}
	return p
}

// decoded makes any bytes UTF-8 as Node does: the start of a character that is cut short is one fault, not several.
func decoded(p []byte) []byte {
	if utf8.Valid(p) {
		return p
	}
	out := make([]byte, 0, len(p))
	for len(p) > 0 {
		r, size := utf8.DecodeRune(p)
		for r == utf8.RuneError && size < len(p) && !utf8.FullRune(p[:size+1]) {
			size++
		}
		out, p = utf8.AppendRune(out, r), p[size:]
	}
	return out
}
