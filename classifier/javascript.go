package classifier

import (
	"regexp"
	"strings"
)

var (
	// wasmNodeModules are the modules of Node's that the Wasm rung offers.
	wasmNodeModules = setOf("assert buffer events fs os path perf_hooks process readline timers url util")
	packageName     = regexp.MustCompile(`^@?[a-zA-Z0-9_][\w.-]*$`)
)

// scanJavaScript finds import declarations, and calls of import and require
// with a literal. TypeScript drops an import that is only used as a type, so
// there a declaration with bindings is never sure.
func scanJavaScript(code string, typescript bool) imports {
	var found imports
	if !strings.Contains(code, "import") && !strings.Contains(code, "export") && !strings.Contains(code, "require") {
		return found
	}
	var (
		s = jsLexer{cursor: cursor{code}}
		// before holds the last tokens, the latest first.
		before [3]string
		// declaring is true from a top-level const, let or var until just after its first "=".
		declaring bool
		// sure is whether the latest require is certain to be called.
		sure bool
	)
	for token := s.next(); token != ""; token = s.next() {
		top := s.depth == 0
		starts := top && (before[0] == "" || before[0] == ";")
		switch {
		case token == "require":
			sure = starts || top && declaring && before[0] == "="
		case !isString(token):
		case before[0] == "import" && top:
			found.addSpecifier(token, true)
		case before[0] == "from" && top:
			found.addSpecifier(token, !typescript)
		case before[0] == "(" && before[2] != "." && (before[1] == "require" || before[1] == "import"):
			found.addSpecifier(token, sure && before[1] == "require" && strings.HasPrefix(s.rest, ")"))
		}
		if top && (token == "const" || token == "let") || starts && token == "var" {
			declaring = true
		} else if top && (before[0] == "=" || token == ";") || s.depth == 0 && isWord(token) && isWord(before[0]) && !isDeclarer(before[0]) {
			declaring = false
		}
		before = [3]string{token, before[0], before[1]}
	}
	return found
}

func isDeclarer(token string) bool { return token == "const" || token == "let" || token == "var" }

// addSpecifier records the package that a string literal names, unless it names a file.
func (f *imports) addSpecifier(literal string, sure bool) {
	name, _, _ := strings.Cut(strings.TrimPrefix(strings.Trim(literal, `"'`), "node:"), "/")
	if wasmNodeModules[name] {
		f.add(name, false)
	} else if len(name) <= maxImportName && packageName.MatchString(name) {
		f.add(name, sure)
	}
}
