// Package protocol is the wire format between the host and the agent in a
// sandbox: many calls at once over any one byte stream.
//
// Frames are delimited and byte-stuffed. A serial port has no connections, so
// this is what lets a reader find the next frame after its peer was cut off
// in the middle of one.
package protocol

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
)

const (
	// MaxPayload bounds one frame's payload.
	MaxPayload = 32 << 10
	// MaxNoise bounds the bytes that a Reader skips in search of one frame.
	MaxNoise = 1 << 20

	// The header is the kind, the More flag, the call and the payload's length.
	headerSize = 1 + 1 + 8 + 2
	maxStuffed = 2*(headerSize+MaxPayload) + 1

	// Neither byte occurs in UTF-8, so text needs no stuffing.
	delimiter = 0xC0
	escape    = 0xC1
)

// ErrNoise means that the peer isn't speaking this protocol.
var ErrNoise = errors.New("the channel carries something other than frames")

// Frame is one piece of one message.
type Frame struct {
	// Call is chosen by the host, and repeated in each frame that answers it.
	Call uint64
	Kind Kind
	// More is set on all but the last frame of a message.
	More    bool
	Payload []byte
}

// Reader reads frames in constant memory.
type Reader struct{ in *bufio.Reader }

// NewReader reads frames from r.
func NewReader(r io.Reader) *Reader { return &Reader{bufio.NewReaderSize(r, maxStuffed)} }

// Next returns the next whole frame, skipping broken ones. Its payload is valid until the next call.
func (r *Reader) Next() (Frame, error) {
	for skipped := 0; skipped <= MaxNoise; {
		raw, err := r.in.ReadSlice(delimiter)
		if err == nil {
			if frame, ok := parse(unstuff(raw[:len(raw)-1])); ok {
				return frame, nil
			}
		} else if !errors.Is(err, bufio.ErrBufferFull) {
			return Frame{}, err
		}
		skipped += len(raw)
	}
	return Frame{}, ErrNoise
}

func parse(p []byte) (Frame, bool) {
	if len(p) < headerSize || len(p) > headerSize+MaxPayload || p[1] > 1 ||
		int(binary.BigEndian.Uint16(p[10:])) != len(p)-headerSize {
		return Frame{}, false
	}
	return Frame{Kind: Kind(p[0]), More: p[1] == 1, Call: binary.BigEndian.Uint64(p[2:]), Payload: p[headerSize:]}, true
}

func appendFrame(dst []byte, f Frame) []byte {
	header := [headerSize]byte{byte(f.Kind)}
	if f.More {
		header[1] = 1
	}
	binary.BigEndian.PutUint64(header[2:], f.Call)
	binary.BigEndian.PutUint16(header[10:], uint16(len(f.Payload)))
	return append(stuff(stuff(append(dst, delimiter), header[:]), f.Payload), delimiter)
}

func stuff(dst, p []byte) []byte {
	if bytes.IndexByte(p, delimiter) < 0 && bytes.IndexByte(p, escape) < 0 {
		return append(dst, p...)
	}
	for _, b := range p {
		if b == delimiter || b == escape {
			dst = append(dst, escape)
			b -= delimiter
		}
		dst = append(dst, b)
	}
	return dst
}

// unstuff undoes stuff in place. It returns nil for what stuff can't have made.
func unstuff(p []byte) []byte {
	out := p[:0]
	for {
		i := bytes.IndexByte(p, escape)
		if i < 0 {
			return append(out, p...)
		}
		if i+1 == len(p) || p[i+1] > 1 {
			return nil
		}
		b := delimiter + p[i+1]
		out, p = append(append(out, p[:i]...), b), p[i+2:]
	}
}
