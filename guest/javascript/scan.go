package javascript

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

type kind uint8

const (
	punctuator kind = iota
	// word is a name or a keyword.
	word
	// literal is a number, a string, a regular expression, a template's end or a property's name.
	literal
)

type token struct {
	text string
	at   int32
	// depth counts the open brackets around it. A bracket is outside itself.
	depth int32
	// partner is the index of a bracket's other half.
	partner int32
	kind    kind
	newline bool
	// control marks the ")" of `if (…)` and its like, which a statement follows.
	control bool
}

func (t token) is(text string) bool { return t.kind != literal && t.text == text }

// endsValue says whether an expression can end with the token.
func (t token) endsValue() bool {
	switch t.text {
	case "await", "case", "class", "const", "default", "delete", "do", "else", "export", "extends", "function",
		"import", "in", "instanceof", "let", "new", "return", "throw", "typeof", "var", "void", "yield":
		return t.kind == literal
	case ")", "]", "}", "++", "--":
		return !t.control
	}
	return t.kind != punctuator
}

// scanner splits source into tokens, in one pass and with no recursion. It
// checks nothing: that is the engine's job.
type scanner struct {
	src    string
	at     int
	tokens []token
	open   []int32
}

func scan(src string) []token {
	s := scanner{src: src, tokens: make([]token, 0, min(len(src)/3+4, 4096))}
	for newline := s.skipSpace(); s.at < len(src); newline = s.skipSpace() {
		start, before := s.at, s.back(1)
		t := token{kind: s.advance(before), at: int32(start), newline: newline}
		s.at = min(s.at, len(src))
		t.text = src[start:s.at]
		s.add(t)
	}
	return s.tokens
}

func (s *scanner) back(n int) token { return tokenAt(s.tokens, len(s.tokens)-n) }

func tokenAt(tokens []token, i int) token {
	if i < 0 || i >= len(tokens) {
		return token{}
	}
	return tokens[i]
}

func (s *scanner) add(t token) {
	index := int32(len(s.tokens))
	if c := t.text[0]; (c == ')' || c == ']' || c == '}') && len(s.open) > 0 {
		t.partner, s.open = s.open[len(s.open)-1], s.open[:len(s.open)-1]
		s.tokens[t.partner].partner = index
		keyword := tokenAt(s.tokens, int(t.partner)-1)
		if keyword.is("await") {
			keyword = tokenAt(s.tokens, int(t.partner)-2)
		}
		switch keyword.text {
		case "if", "for", "while", "with", "switch", "catch":
			t.control = c == ')' && keyword.kind == word
		}
	}
	t.depth = int32(len(s.open))
	if c := t.text[len(t.text)-1]; t.kind == punctuator && (c == '(' || c == '[' || c == '{') {
		s.open = append(s.open, index)
	}
	s.tokens = append(s.tokens, t)
}

// skipSpace passes white space and comments, and says whether they held a line break.
func (s *scanner) skipSpace() (newline bool) {
	for s.at < len(s.src) {
		rest := s.src[s.at:]
		r, size := utf8.DecodeRuneInString(rest)
		switch {
		case strings.HasPrefix(rest, "//"):
			if size = strings.IndexAny(rest, "\r\n"); size < 0 {
				size = len(rest)
			}
		case strings.HasPrefix(rest, "/*"):
			comment, _, _ := strings.Cut(rest[2:], "*/")
			size = len(comment) + 4
			newline = newline || strings.Contains(comment, "\n")
		case r == '\n' || r == '\r' || r == '\u2028' || r == '\u2029':
			newline = true
		case !unicode.IsSpace(r) && r != '\ufeff':
			return newline
		}
		s.at += size
	}
	return newline
}

// advance passes one token.
func (s *scanner) advance(before token) kind {
	c := s.src[s.at]
	switch {
	case c == '"' || c == '\'':
		s.skipQuoted(c)
		return literal
	case c == '/' && (!before.endsValue() || before.is("}") && s.startsLine()):
		s.skipQuoted(c)
		s.skipWord()
		return literal
	case c == '`' || c == '}' && len(s.open) > 0 && strings.HasSuffix(s.tokens[s.open[len(s.open)-1]].text, "${"):
		return s.skipTemplate()
	case s.skipWord():
		if '0' <= c && c <= '9' || before.is(".") {
			return literal
		}
		return word
	}
	for _, long := range [...]string{"...", "===", "!==", "==", "!=", "=>", "++", "--", "<<=", ">>>=", ">>=", "<=", ">="} {
		if long[0] == c && strings.HasPrefix(s.src[s.at:], long) {
			s.at += len(long)
			return punctuator
		}
	}
	s.at++
	return punctuator
}

func (s *scanner) startsLine() bool {
	before := s.back(1)
	return strings.Contains(s.src[int(before.at)+len(before.text):s.at], "\n")
}

func (s *scanner) skipWord() bool {
	start := s.at
	for s.at < len(s.src) {
		r, size := utf8.DecodeRuneInString(s.src[s.at:])
		letter := 'a' <= r|0x20 && r|0x20 <= 'z' || r >= utf8.RuneSelf && !unicode.IsSpace(r)
		if !letter && (r < '0' || r > '9') && r != '_' && r != '$' && r != '#' && r != '\\' {
			break
		}
		s.at += size
	}
	return s.at > start
}

// skipQuoted passes a string or the pattern of a regular expression.
func (s *scanner) skipQuoted(quote byte) {
	inClass := false
	for s.at++; s.at < len(s.src); s.at++ {
		switch c := s.src[s.at]; {
		case c == '\\':
			if s.at++; strings.HasPrefix(s.src[s.at:], "\r\n") {
				s.at++
			}
		case c == '\n' || c == quote && !inClass:
			s.at++
			return
		case quote == '/' && (c == '[' || c == ']'):
			inClass = c == '['
		}
	}
}

// skipTemplate passes a template's text, up to its end or its next "${", which counts as a bracket.
func (s *scanner) skipTemplate() kind {
	for s.at++; s.at < len(s.src); s.at++ {
		switch {
		case s.src[s.at] == '\\':
			s.at++
		case s.src[s.at] == '`':
			s.at++
			return literal
		case strings.HasPrefix(s.src[s.at:], "${"):
			s.at += 2
			return punctuator
		}
	}
	return literal
}
