package rewrite

import "encoding/binary"

// reader takes WebAssembly's encodings off the front of rest. It calls fail if they run out.
type reader struct{ rest []byte }

func (r *reader) take(n uint64) []byte {
	if n > uint64(len(r.rest)) {
		fail("it is cut short")
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) byte() byte     { return r.take(1)[0] }
func (r *reader) vector() []byte { return r.take(r.uint()) }

func (r *reader) peekUint() uint64 { return (&reader{r.rest}).uint() }

func (r *reader) uint() uint64 {
	value, _, _ := r.leb()
	return value
}

func (r *reader) int() int64 {
	value, bits, negative := r.leb()
	if negative {
		value |= ^uint64(0) << bits
	}
	return int64(value)
}

func (r *reader) leb() (value uint64, bits uint, negative bool) {
	for {
		b := r.byte()
		value |= uint64(b&0x7f) << bits
		bits += 7
		if b < 0x80 {
			return value, bits, b&0x40 != 0
		}
	}
}

func appendVector(b, content []byte) []byte {
	return append(binary.AppendUvarint(b, uint64(len(content))), content...)
}
