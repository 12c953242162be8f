package strictjson

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rung/rung/api"
)

func invalid(format string, args ...any) error {
	return api.Errorf(api.CodeInvalidRequest, format, args...)
}

// path leads from the body to a value, and prints as files[2].path.
type path []step

// step is a name if its index is negative.
type step struct {
	name  string
	index int
}

var plainName = regexp.MustCompile(`^[\w-]{1,64}$`)

func (p path) String() string {
	var b strings.Builder
	for _, s := range p {
		switch {
		case s.index >= 0:
			fmt.Fprintf(&b, "[%d]", s.index)
		case plainName.MatchString(s.name):
			b.WriteString("." + s.name)
		default:
			fmt.Fprintf(&b, ".%.64q", s.name)
		}
	}
	if len(p) == 0 {
		return "the body"
	}
	return b.String()[1:]
}

func checkEncoding(body []byte) error {
	switch {
	case len(body) < 2:
	case body[0] == 0x1f && body[1] == 0x8b:
		return invalid("the body is compressed with gzip; say so with Content-Encoding: gzip")
	case body[0] == 0xff && body[1] == 0xfe, body[0] == 0xfe && body[1] == 0xff, body[0] == 0, body[1] == 0:
		return invalid("the body looks like UTF-16 or UTF-32; send it as UTF-8")
	}
	return nil
}

// explain puts the tokenizer's errors into the sender's terms.
func (d *decoder) explain(body []byte, err error) error {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	if !ok {
		return err
	}
	offset := min(syntax.ByteOffset, int64(len(body)))
	at, rest := position(body, offset), body[offset:]
	next, width := utf8.DecodeRune(rest)
	switch {
	case errors.Is(err, jsontext.ErrDuplicateName):
		twice := append(d.path, step{name: syntax.JSONPointer.LastToken(), index: -1})
		return invalid("%s: is given twice, the second time at %s; give it once", twice, at)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return invalid("%s: the JSON is cut short at %s; close every string, list and object", d.path, at)
	case next == utf8.RuneError && width == 1:
		return invalid("%s: the byte 0x%02x at %s isn't UTF-8; send text as UTF-8, and other data as a file in base64", d.path, rest[0], at)
	case lastComma.Match(rest):
		return invalid("%s: JSON allows no comma before a closing bracket; remove the one at %s", d.path, at)
	case surrogate.Match(rest):
		return invalid("%s: %.6s at %s is half of a surrogate pair; send whole characters, and other data as a file in base64", d.path, rest, at)
	}
	return invalid("%s: broken JSON at %s: %.100v; build the body with a JSON library or jq", d.path, at, syntax.Err)
}

var (
	lastComma = regexp.MustCompile(`^,\s{0,200}[]}]`)
	surrogate = regexp.MustCompile(`^\\u[dD][89a-fA-F][[:xdigit:]]{2}`)
)

func position(body []byte, offset int64) string {
	before := body[:offset]
	line := before[bytes.LastIndexByte(before, '\n')+1:]
	return fmt.Sprintf("line %d, column %d", bytes.Count(before, []byte("\n"))+1, utf8.RuneCount(line)+1)
}
