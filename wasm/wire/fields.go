package wire

import (
	"encoding/binary"
	"errors"
)

// ErrMalformed is the error of a payload that doesn't hold its kind's fields.
var ErrMalformed = errors.New("a malformed frame")

func appendNumbers(b []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		b = binary.AppendUvarint(b, uint64(n))
	}
	return b
}

func appendTexts[T string | []byte](b []byte, texts ...T) []byte {
	for _, text := range texts {
		b = append(appendNumbers(b, int64(len(text))), text...)
	}
	return b
}

func flag(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

// fields takes values off the front of a payload. Once one is missing, all are zero.
type fields struct {
	rest []byte
	bad  bool
}

func (f *fields) number() int64 {
	n, size := binary.Uvarint(f.rest)
	if size <= 0 || int64(n) < 0 {
		f.rest, f.bad = nil, true
		return 0
	}
	f.rest = f.rest[size:]
	return int64(n)
}

// count is a number of things that each take a byte or more of what follows.
func (f *fields) count() int {
	n := f.number()
	if n > int64(len(f.rest)) {
		f.rest, f.bad = nil, true
		return 0
	}
	return int(n)
}

func (f *fields) bytes() []byte {
	n := f.count()
	taken := f.rest[:n:n]
	f.rest = f.rest[n:]
	return taken
}

func (f *fields) text() string { return string(f.bytes()) }

func (f *fields) end() error {
	if f.bad || len(f.rest) > 0 {
		return ErrMalformed
	}
	return nil
}

// AppendPair writes a File's path and content, or a Skipped's path and reason.
func AppendPair(b []byte, path string, value []byte) []byte {
	return appendTexts(appendTexts(b, path), value)
}

// ParsePair reads what AppendPair wrote. The value is part of the payload.
func ParsePair(payload []byte) (path string, value []byte, err error) {
	f := fields{rest: payload}
	path, value = f.text(), f.bytes()
	return path, value, f.end()
}
