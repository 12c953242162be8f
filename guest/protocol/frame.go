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

	// The header is the kind, the flags, the call and the payload's length.
	headerSize = 1 + 1 + 8 + 2
	maxStuffed = 2*(headerSize+MaxPayload) + 2
	// bulkBuffer is what a Reader reads at once, after it has seen a stream at full flow.
	bulkBuffer = 2 * batch
)

const (
	flagMore = 1 << iota
	// flagStuffed says that the payload held a delimiter.
	flagStuffed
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
			if frame, ok := parse(raw[:len(raw)-1]); ok {
				if frame.Kind == KindData && len(frame.Payload) == MaxPayload {
					r.in = bufio.NewReaderSize(r.in, bulkBuffer) // This does nothing the second time.
				}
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
	header, rest, ok := unstuffHeader(p)
	size := int(binary.BigEndian.Uint16(header[10:]))
	if !ok || header[1] > flagMore|flagStuffed || size > min(len(rest), MaxPayload) {
		return Frame{}, false
	}
	if header[1]&flagStuffed == 0 {
		ok = size == len(rest)
	} else {
		ok = unstuffPayload(rest[:size], rest[size:])
	}
	return Frame{Kind: Kind(header[0]), More: header[1]&flagMore != 0, Call: binary.BigEndian.Uint64(header[2:]), Payload: rest[:size]}, ok
}

func appendFrame(dst []byte, f Frame) []byte {
	header := [headerSize]byte{byte(f.Kind)}
	if f.More {
		header[1] = flagMore
	}
	binary.BigEndian.PutUint64(header[2:], f.Call)
	binary.BigEndian.PutUint16(header[10:], uint16(len(f.Payload)))
	if bytes.IndexByte(f.Payload, delimiter) < 0 {
		return append(append(stuffHeader(append(dst, delimiter), header), f.Payload...), delimiter)
	}
	header[1] |= flagStuffed
	return append(stuffPayload(stuffHeader(append(dst, delimiter), header), f.Payload), delimiter)
}
