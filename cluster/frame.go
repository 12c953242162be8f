package cluster

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/rung/rung/api"
)

// An errand is one HTTP/2 call, in frames: a kind, a length in four bytes, and that many bytes.
//
//	sender                       receiver
//	                       ←     the headers
//	ask, or askWithUpload  →
//	data… end              →     if there is an upload
//	                       ←     note…
//	                       ←     value, valueWithDownload or failure
//	                       ←     data…, and end or failure, if there is a download
//
// Nothing is sent before the headers have come, so an errand that fails until
// then has surely not begun. A file is whole only once its end frame has come.
// Whenever the sender ends its half, the receiver stops and answers.
const errandPath = "/v1/errand"

type frameKind byte

const (
	frameAsk frameKind = iota + 1
	frameAskWithUpload
	frameNote
	frameValue
	frameValueWithDownload
	frameFailure
	frameData
	frameEnd
)

const (
	headerBytes = 5
	chunkBytes  = 256 << 10
)

func writeFrame(w io.Writer, kind frameKind, payload []byte) error {
	if len(payload) > math.MaxInt32 {
		return fmt.Errorf("%d bytes don't fit in a frame", len(payload))
	}
	frame := binary.BigEndian.AppendUint32(append(make([]byte, 0, headerBytes+len(payload)), byte(kind)), uint32(len(payload)))
	_, err := w.Write(append(frame, payload...))
	return err
}

// readHeader never gives io.EOF: a call that ends where a frame is due was cut.
func readHeader(r io.Reader) (kind frameKind, size int, err error) {
	var header [headerBytes]byte
	_, err = io.ReadFull(r, header[:])
	return frameKind(header[0]), int(binary.BigEndian.Uint32(header[1:])), unexpected(err)
}

func readPayload(r io.Reader, size int) ([]byte, error) {
	payload := make([]byte, size)
	_, err := io.ReadFull(r, payload)
	return payload, unexpected(err)
}

func readFrame(r io.Reader) (frameKind, []byte, error) {
	kind, size, err := readHeader(r)
	if err != nil {
		return 0, nil, err
	}
	payload, err := readPayload(r, size)
	return kind, payload, err
}

func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// failure is a refusal, with the field that its own JSON leaves out.
type failure struct {
	*api.Error
	After time.Duration `json:"retry_after,omitempty"`
}

func writeFailure(w io.Writer, refusal *api.Error) error {
	payload, err := json.Marshal(failure{refusal, refusal.RetryAfter})
	if err != nil {
		return err
	}
	return writeFrame(w, frameFailure, payload)
}

func failureOf(payload []byte) error {
	f := failure{Error: &api.Error{}}
	if err := json.Unmarshal(payload, &f); err != nil {
		return err
	}
	f.RetryAfter = f.After
	return f.Error
}

// writeFile sends content, and the end frame only if all of it was read. It
// returns only content's error: a failure to write shows at the other end.
func writeFile(w io.Writer, content io.Reader) error {
	frame := make([]byte, headerBytes+chunkBytes)
	frame[0] = byte(frameData)
	for {
		n, err := content.Read(frame[headerBytes:])
		if n > 0 {
			binary.BigEndian.PutUint32(frame[1:], uint32(n))
			if _, lost := w.Write(frame[:headerBytes+n]); lost != nil {
				return nil //nolint:nilerr // As documented.
			}
		}
		if err == io.EOF {
			_ = writeFrame(w, frameEnd, nil)
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// fileReader reads what writeFile sent. It gives io.EOF only for the end frame.
type fileReader struct {
	from io.Reader
	// left is what remains of the data frame at hand.
	left int
	err  error
}

func (f *fileReader) Read(p []byte) (int, error) {
	for f.left == 0 && f.err == nil {
		f.err = f.next()
	}
	if f.err != nil {
		return 0, f.err
	}
	n, err := f.from.Read(p[:min(len(p), f.left)])
	if f.left -= n; f.left > 0 {
		f.err = unexpected(err)
	}
	return n, f.err
}

func (f *fileReader) next() error {
	kind, size, err := readHeader(f.from)
	switch {
	case err != nil:
		return err
	case kind == frameData:
		f.left = size
		return nil
	case kind == frameEnd:
		return io.EOF
	case kind != frameFailure:
		return fmt.Errorf("a frame of kind %d came within a file", kind)
	}
	payload, err := readPayload(f.from, size)
	if err != nil {
		return err
	}
	return failureOf(payload)
}
