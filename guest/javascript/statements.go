package javascript

import "strings"

// lastExpression gives the index of the token that starts the last statement,
// if that is an expression whose value is worth showing, and otherwise -1.
func lastExpression(tokens []token) int {
	start := 0
	for i := 1; i < len(tokens); i++ {
		if t := tokens[i]; t.depth == 0 && !strings.ContainsRune(";)]}", rune(t.text[0])) && startsStatement(tokens, start, i) {
			start = i
		}
	}
	first := tokenAt(tokens, start)
	if first.text == "" || first.is(";") || first.is("{") || first.kind == word && statementWords[first.text] ||
		declares(tokens, start) || tokenAt(tokens, start+1).is(":") {
		return -1
	}
	for _, t := range tokens[start:] {
		if t.depth == 0 && t.kind == punctuator {
			switch t.text {
			case "=", "<<=", ">>=", ">>>=", "++", "--", ",":
				return -1
			}
		}
	}
	return start
}

var statementWords = map[string]bool{
	"break": true, "catch": true, "const": true, "continue": true, "debugger": true, "do": true, "else": true,
	"export": true, "finally": true, "for": true, "if": true, "import": true, "let": true, "return": true,
	"switch": true, "throw": true, "try": true, "var": true, "while": true, "with": true,
}

// startsStatement says whether token i, which is in no bracket, follows the end
// of the statement that began at start.
func startsStatement(tokens []token, start, i int) bool {
	before, t := tokens[i-1], tokens[i]
	if before.is(";") {
		return true
	}
	if before.is("}") {
		open := int(before.partner)
		lead := tokenAt(tokens, open-1)
		if open == start || lead.control || declares(tokens, start) ||
			lead.is("else") || lead.is("try") || lead.is("catch") || lead.is("finally") {
			return true
		}
	}
	// What is left is automatic semicolon insertion.
	if !t.newline || !before.endsValue() || before.is("++") && before.newline || before.is("--") && before.newline {
		return false
	}
	if t.kind == punctuator {
		return t.is("!") || t.is("~") || t.is("++") || t.is("--")
	}
	return t.text[0] != '`' && !t.is("in") && !t.is("instanceof") && !t.is("extends")
}

// declares says whether a function's or a class's declaration starts at token i.
func declares(tokens []token, i int) bool {
	for _, modifier := range [...]string{"export", "default", "async"} {
		if tokenAt(tokens, i).is(modifier) {
			i++
		}
	}
	return tokenAt(tokens, i).is("function") || tokenAt(tokens, i).is("class")
}
