package termtext

import (
	"io"
	"regexp"
	"strings"
	"unicode/utf8"
)

var (
	// colour matches the sequences that set colours and styles, and do nothing else.
	colour = regexp.MustCompile("\x1b\\[[0-9;:]*m")
	// colourBegun matches what the next write may make one of those.
	colourBegun = regexp.MustCompile("\x1b(\\[[0-9;:]{0,64})?$")
)

// Output passes on a program's output: as it is, unless a terminal would obey it.
// Close leaves w open.
func Output(w io.Writer) io.WriteCloser {
	if IsTerminal(w) {
		return &screen{terminal: w}
	}
	return unchanged{w}
}

type unchanged struct{ io.Writer }

func (unchanged) Close() error { return nil }

// screen keeps colours, which it resets at the end, and the carriage returns of
// progress bars. It shows the same however the text is split into writes.
type screen struct {
	terminal io.Writer
	// held is the start of a character or a colour.
	held     string
	coloured bool
}

func (s *screen) Write(p []byte) (int, error) {
	text := s.held + string(p)
	end := len(text)
	if at := colourBegun.FindStringIndex(text); at != nil {
		end = at[0]
	}
	for i := max(len(text)-utf8.UTFMax+1, 0); i < end; i++ {
		if !utf8.FullRuneInString(text[i:]) {
			end = i
		}
	}
	s.held = text[end:]
	if _, err := io.WriteString(s.terminal, s.tame(text[:end])); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (s *screen) Close() error {
	last := s.tame(s.held)
	if s.coloured {
		last += "\x1b[0m"
	}
	s.held, s.coloured = "", false
	_, err := io.WriteString(s.terminal, last)
	return err
}

func (s *screen) tame(text string) string {
	const kept = "\n\t\r"
	var b strings.Builder
	done := 0
	for _, at := range colour.FindAllStringIndex(text, -1) {
		b.WriteString(escape(text[done:at[0]], kept))
		b.WriteString(text[at[0]:at[1]])
		done, s.coloured = at[1], true
	}
	b.WriteString(escape(text[done:], kept))
	return b.String()
}
