package protocol

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
)

// MaxParcel bounds one parcel's payload.
const MaxParcel = 256 << 10

// Parcel says what a message is, on a stream for files or processes.
type Parcel byte

// The parcels.
const (
	// ParcelJSON carries a request, or a tiers.Process.
	ParcelJSON Parcel = iota + 1
	// ParcelEntry carries what AppendEntry makes.
	ParcelEntry
	ParcelPath
	// ParcelData is a piece of a file, or of standard input or output. It is never empty.
	ParcelData
	ParcelStderr
	// ParcelEnd closes a file's content, a list or an answer. It may carry one byte, which each operation defines.
	ParcelEnd
	// ParcelFailed carries Failure, in place of ParcelEnd.
	ParcelFailed
)

// ErrMalformed is wrapped by the errors for parcels that an honest peer never sends.
var ErrMalformed = errors.New("a message is malformed or out of turn")

// Parcels sends and receives whole messages on a stream. After an error in sending it drops everything, and Flush returns that error.
type Parcels struct {
	in               *bufio.Reader
	out              *bufio.Writer
	payload, outward []byte
}

// NewParcels reads and writes on conn.
func NewParcels(conn io.ReadWriter) *Parcels {
	return &Parcels{in: bufio.NewReader(conn), out: bufio.NewWriter(conn)}
}

// Send queues a parcel of at most MaxParcel bytes.
func (p *Parcels) Send(kind Parcel, payload []byte) {
	_, _ = p.out.Write(binary.BigEndian.AppendUint32(append(p.out.AvailableBuffer(), byte(kind)), uint32(len(payload))))
	_, _ = p.out.Write(payload)
}

// SendJSON queues one of this package's messages.
func (p *Parcels) SendJSON(kind Parcel, message any) {
	payload, _ := json.Marshal(message) // They all encode.
	p.Send(kind, payload)
}

// Flush writes what is queued.
func (p *Parcels) Flush() error { return p.out.Flush() }

// Err is the error in sending, if there has been one.
func (p *Parcels) Err() error {
	_, err := p.out.Write(nil)
	return err
}

// Next returns a parcel, whose payload is valid until the next call. As
// every exchange has a last parcel, the stream's end is io.ErrUnexpectedEOF.
func (p *Parcels) Next() (Parcel, []byte, error) {
	var header [5]byte
	if err := p.fill(header[:]); err != nil {
		return 0, nil, err
	}
	kind, size := Parcel(header[0]), int(binary.BigEndian.Uint32(header[1:]))
	if size > MaxParcel || size == 0 && kind != ParcelEnd {
		return 0, nil, fmt.Errorf("%w: it has %d bytes", ErrMalformed, size)
	}
	p.payload = slices.Grow(p.payload[:0], size)[:size]
	return kind, p.payload, p.fill(p.payload)
}

func (p *Parcels) fill(buffer []byte) error {
	_, err := io.ReadFull(p.in, buffer)
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// SendContent sends all that from holds, which should be size bytes, or any number
// for -1. If that fails or doesn't hold, the receiver is told that the content is
// of no use, and the error says why. An error in sending only stops it early.
func (p *Parcels) SendContent(from io.Reader, size int64) error {
	room := MaxParcel
	if size >= 0 {
		room = int(min(size, MaxParcel-1)) + 1
	}
	p.outward = slices.Grow(p.outward[:0], room)[:room]
	for sent := int64(0); p.Err() == nil; {
		n, err := from.Read(p.outward)
		sent += int64(n)
		ended := errors.Is(err, io.EOF)
		if size >= 0 && (sent > size || ended && sent < size) {
			ended, err = false, &SizeError{Size: size, Got: sent}
		} else if n > 0 {
			p.Send(ParcelData, p.outward[:n])
		}
		if ended {
			p.Send(ParcelEnd, nil)
			break
		} else if err != nil {
			p.SendJSON(ParcelFailed, Failure{})
			return err
		}
	}
	return nil
}

// SizeError is content that isn't of the size announced.
type SizeError struct{ Size, Got int64 }

func (e *SizeError) Error() string {
	if e.Got > e.Size {
		return fmt.Sprintf("its content is longer than the %d bytes announced", e.Size)
	}
	return fmt.Sprintf("its content ended after %d of the %d bytes announced", e.Got, e.Size)
}
