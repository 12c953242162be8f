package dify

import (
	"strings"

	"github.com/rung/rung/api"
)

// largeCode is well within the limit on a program's size.
const largeCode = 256 << 10

// decoders has, by language, how Dify's wrapper starts to decode a node's inputs, and an expression for all of stdin.
var decoders = map[string]struct{ call, stdin string }{
	api.Python:     {"b64decode(", `__import__("sys").stdin.read()`},
	api.JavaScript: {"Buffer.from(", `require("fs").readFileSync(0, "utf8")`},
}

// liftInputs moves large inputs, which Dify writes into the program in base64,
// to stdin. A document's text would otherwise be refused as too much code.
func liftInputs(language, code string) (program, stdin string) {
	decoder, known := decoders[language]
	if !known || len(code) <= largeCode {
		return code, ""
	}
	// The wrapper comes after the node's own code.
	start := strings.LastIndex(code, decoder.call+"'")
	if start < 0 {
		return code, ""
	}
	start += len(decoder.call)
	inputs, rest, closed := strings.Cut(code[start+len("'"):], "'")
	if !closed || strings.ContainsAny(inputs, "\\\n") || !strings.Contains(rest, "<<RESULT>>") {
		return code, ""
	}
	return code[:start] + decoder.stdin + rest, inputs
}
