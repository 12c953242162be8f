package classifier

import "strings"

// maxTemplateDepth bounds the templates within templates that the lexer follows.
const maxTemplateDepth = 64

// beforeRegexp are the words after which a slash isn't a division.
var beforeRegexp = setOf("await case delete do else in instanceof new of return throw typeof void yield")

// jsLexer splits JavaScript or TypeScript into tokens, leaving comments out.
type jsLexer struct {
	cursor
	last  string
	depth int
	// templates holds the depth inside each ${ that is open.
	templates []int
}

// next returns a token, or "" at the end.
func (s *jsLexer) next() string {
	s.skipBlanks()
	if s.rest == "" {
		return ""
	}
	switch b, open := s.rest[0], len(s.templates); {
	case b == '"' || b == '\'':
		s.last = s.quoted(s.rest[:1])
	case b == '`':
		s.last = s.template()
	case b == '}' && open > 0 && s.templates[open-1] == s.depth:
		s.templates, s.depth = s.templates[:open-1], s.depth-1
		s.last = s.template()
	case b == '/' && s.expectsValue():
		s.last = s.regexp()
	case b == '(' || b == '[' || b == '{':
		s.last, s.depth = s.take(1), s.depth+1
	case b == ')' || b == ']' || b == '}':
		s.last, s.depth = s.take(1), max(s.depth-1, 0)
	default:
		s.last = s.word()
	}
	return s.last
}

func (s *jsLexer) skipBlanks() {
	for s.rest != "" {
		switch {
		case s.rest[0] <= ' ':
			s.take(1)
		case strings.HasPrefix(s.rest, "//"), strings.HasPrefix(s.rest, "#!"):
			s.skipLine()
		case strings.HasPrefix(s.rest, "/*"):
			_, s.rest, _ = strings.Cut(s.rest[2:], "*/")
		default:
			return
		}
	}
}

// expectsValue guesses from the last token whether a slash starts a regular expression.
func (s *jsLexer) expectsValue() bool {
	if isWord(s.last) {
		return beforeRegexp[s.last]
	}
	return len(s.last) <= 1 && s.last != ")" && s.last != "]"
}

// template skips a template's text. It returns "{" if that stops at a substitution.
func (s *jsLexer) template() string {
	for i := 1; i < len(s.rest); i++ {
		switch {
		case s.rest[i] == '\\':
			i++
		case s.rest[i] == '`':
			s.take(i + 1)
			return "``"
		case strings.HasPrefix(s.rest[i:], "${") && len(s.templates) < maxTemplateDepth:
			s.take(i + 2)
			s.depth++
			s.templates = append(s.templates, s.depth)
			return "{"
		}
	}
	s.rest = ""
	return "``"
}

// regexp takes a regular expression, or the rest of the line if it isn't one after all.
func (s *jsLexer) regexp() string {
	inClass := false
	for i := 1; i < len(s.rest); i++ {
		switch b := s.rest[i]; {
		case b == '\\':
			i++
		case b == '[' || b == ']':
			inClass = b == '['
		case b == '/' && !inClass, b == '\n':
			return s.take(i + 1)
		}
	}
	return s.take(len(s.rest))
}
