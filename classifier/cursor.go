package classifier

import "strings"

// cursor is the part that the scanners share. It only ever moves forward, so
// their time is linear in the source, and their memory is bounded.
type cursor struct{ rest string }

func (c *cursor) take(n int) string {
	n = min(n, len(c.rest))
	taken := c.rest[:n]
	c.rest = c.rest[n:]
	return taken
}

// word takes a name or a number, or else one byte.
func (c *cursor) word() string {
	n := 0
	for n < len(c.rest) && isWordByte(c.rest[n]) {
		n++
	}
	return c.take(max(n, 1))
}

// skipLine moves to the line break.
func (c *cursor) skipLine() {
	n := strings.IndexAny(c.rest, "\r\n")
	if n < 0 {
		n = len(c.rest)
	}
	c.take(n)
}

// quoted takes a string with its quotes. One in single-byte quotes ends with
// its line at the latest, so that a misread spoils no more than that.
func (c *cursor) quoted(quote string) string {
	for i := len(quote); i < len(c.rest); i++ {
		switch b := c.rest[i]; {
		case b == '\\' && strings.HasPrefix(c.rest[i+1:], "\r\n"):
			i += 2
		case b == '\\':
			i++
		case b == quote[0] && strings.HasPrefix(c.rest[i:], quote):
			return c.take(i + len(quote))
		case (b == '\n' || b == '\r') && len(quote) == 1:
			return c.take(i)
		}
	}
	return c.take(len(c.rest))
}

func isWordByte(b byte) bool {
	return b|0x20 >= 'a' && b|0x20 <= 'z' || b >= '0' && b <= '9' || b == '_' || b == '$' || b >= 0x80
}

func isWord(token string) bool { return token != "" && isWordByte(token[0]) }

func isString(token string) bool { return token != "" && (token[0] == '"' || token[0] == '\'') }
