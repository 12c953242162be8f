package classifier

import (
	_ "embed" // For pythonStdlibNames.
	"strings"
)

// pythonStdlibNames are the public modules of CPython 3.11 to 3.14. A name too many only costs a try on Wasm.
//
//go:embed python_stdlib.txt
var pythonStdlibNames string

var (
	pythonStdlib = setOf(pythonStdlibNames)
	// pythonLinuxOnly are of no use on Wasm, and no program is likely to supply
	// them itself. threading and zoneinfo aren't here, because parts of them work.
	pythonLinuxOnly = setOf(`asyncio ctypes mmap multiprocessing socket ssl subprocess
		PIL jinja2 matplotlib numpy openpyxl pandas pytest requests scipy sympy`)
)

// pythonScanner splits source into tokens. A line break outside brackets is the token "\n".
type pythonScanner struct {
	cursor
	token string
	depth int
	// indented is whether blanks came before the token.
	indented bool
}

// scanPython finds import statements.
func scanPython(code string) imports {
	var found imports
	if !strings.Contains(code, "import") {
		return found
	}
	// Once other statements have run, they may have written a module or moved sys.path.
	prologue, topLevel := true, true
	note := func(name string) {
		foreign := !pythonStdlib[name] && !strings.HasPrefix(name, "_")
		found.add(name, topLevel && (pythonLinuxOnly[name] || prologue && foreign))
	}
	s := pythonScanner{cursor: cursor{code}, token: "\n"}
	for s.token != "" {
		separator := s.token
		s.next()
		switch separator {
		case "\n":
			topLevel = !s.indented
		case ":":
			topLevel = false
		}
		switch {
		case s.token == "import":
			s.importList(note)
		case s.token == "from":
			if s.next(); isWord(s.token) {
				note(s.token)
			}
		case !s.endsStatement() && !isString(s.token):
			prologue = false
		}
		for !s.endsStatement() {
			s.next()
		}
	}
	return found
}

// importList reads the rest of "import a.b as c, d".
func (s *pythonScanner) importList(note func(name string)) {
	for !s.endsStatement() {
		first := s.token == "import" || s.token == ","
		if s.next(); first && isWord(s.token) {
			note(s.token)
		}
	}
}

func (s *pythonScanner) endsStatement() bool {
	return s.token == "" || s.depth == 0 && (s.token == "\n" || s.token == ";" || s.token == ":")
}

func (s *pythonScanner) next() {
	s.token, s.indented = "", false
	for s.token == "" && s.rest != "" {
		switch s.rest[0] {
		case ' ', '\t', '\f':
			s.take(1)
			s.indented = true
		case '#':
			s.skipLine()
		case '\\':
			if s.take(1); strings.HasPrefix(s.rest, "\r\n") {
				s.take(1)
			}
			s.take(1)
		case '\n', '\r':
			if s.take(1); s.depth == 0 {
				s.token = "\n"
			}
		case '"', '\'':
			quote := s.rest[:1]
			if strings.HasPrefix(s.rest, `"""`) || strings.HasPrefix(s.rest, "'''") {
				quote = s.rest[:3]
			}
			s.token = s.quoted(quote)
		case '(', '[', '{':
			s.token, s.depth = s.take(1), s.depth+1
		case ')', ']', '}':
			s.token, s.depth = s.take(1), max(s.depth-1, 0)
		default:
			s.token = s.word()
		}
	}
}
