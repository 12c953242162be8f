package protocol

import "bytes"

// No delimiter may be left inside a frame. In the header, it is escaped. In the
// payload it is zeroed, and its place is listed after the payload: binary data
// is then copied whole, and put right where it lies.
const (
	// Neither byte occurs in UTF-8, so text needs no stuffing.
	delimiter = 0xC0
	escape    = 0xC1
	// Each byte of the list is how many to pass over before the next delimiter, or is stride, which only passes over.
	stride = delimiter - 1
)

func stuffHeader(dst []byte, header [headerSize]byte) []byte {
	for _, b := range header {
		if b == delimiter || b == escape {
			dst = append(dst, escape)
			b -= delimiter
		}
		dst = append(dst, b)
	}
	return dst
}

// unstuffHeader takes a header from the start of p, if stuffHeader can have put one there.
func unstuffHeader(p []byte) (header [headerSize]byte, rest []byte, ok bool) {
	for i := range header {
		switch {
		case len(p) > 0 && p[0] != escape:
			header[i], p = p[0], p[1:]
		case len(p) > 1 && p[1] <= 1:
			header[i], p = delimiter+p[1], p[2:]
		default:
			return header, nil, false
		}
	}
	return header, p, true
}

func stuffPayload(dst, p []byte) []byte {
	start := len(dst)
	dst = append(dst, p...)
	for at := 0; ; at++ {
		gap := bytes.IndexByte(p[at:], delimiter)
		if gap < 0 {
			return append(dst, escape) // This tells a whole list from one that was cut.
		}
		at += gap
		dst[start+at] = 0
		for ; gap >= stride; gap -= stride {
			dst = append(dst, stride)
		}
		dst = append(dst, byte(gap))
	}
}

// unstuffPayload puts the delimiters back. It is false for what stuffPayload can't have made.
func unstuffPayload(p, list []byte) bool {
	list, whole := bytes.CutSuffix(list, []byte{escape})
	at := 0
	for _, gap := range list {
		if at += int(gap); gap == stride {
			continue
		}
		if gap > stride || at >= len(p) || p[at] != 0 {
			return false
		}
		p[at] = delimiter
		at++
	}
	return whole && len(list) > 0 && list[len(list)-1] != stride
}
