// Package wire is the protocol between the Wasm rung and a worker process:
// frames of a kind, a length and fields, over one stream.
package wire

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
)

// Kind says what a frame holds.
type Kind byte

// The host sends Run, and Stop if that run should end early. The worker sends
// Ready once; then for each run its events, its files and Done.
const (
	Run Kind = iota + 1
	Stop
	Ready
	Stdout
	Stderr
	Result
	File
	Skipped
	Done
)

const (
	headerSize = 5
	// keepBytes is the most buffer that a connection holds on to between frames.
	keepBytes = 128 << 10
)

// Conn reads and writes frames. One goroutine may read while another writes.
type Conn struct {
	r       *bufio.Reader
	w       io.Writer
	limit   uint32
	in, out []byte
}

// NewConn refuses to read a frame of more than limit bytes.
func NewConn(rw io.ReadWriter, limit uint32) *Conn {
	return &Conn{r: bufio.NewReaderSize(rw, 32<<10), w: rw, limit: limit}
}

// Read returns the next frame, whose payload lasts until the next Read.
func (c *Conn) Read() (Kind, []byte, error) {
	header, err := c.r.Peek(headerSize)
	if err != nil {
		return 0, nil, err
	}
	kind, size := Kind(header[0]), binary.LittleEndian.Uint32(header[1:])
	if size > c.limit {
		return 0, nil, fmt.Errorf("a frame of %d bytes is over the limit", size)
	}
	_, _ = c.r.Discard(headerSize)
	payload := slices.Grow(c.in[:0], int(size))[:size]
	if size <= keepBytes {
		c.in = payload
	}
	_, err = io.ReadFull(c.r, payload)
	return kind, payload, err
}

// Buffered reports whether bytes have arrived that Read hasn't returned.
func (c *Conn) Buffered() bool { return c.r.Buffered() > 0 }

// Add queues a frame whose payload is what fill appends.
func (c *Conn) Add(kind Kind, fill func([]byte) []byte) {
	start := len(c.out)
	c.out = append(c.out, byte(kind), 0, 0, 0, 0)
	if fill != nil {
		c.out = fill(c.out)
	}
	binary.LittleEndian.PutUint32(c.out[start+1:], uint32(len(c.out)-start-headerSize))
}

// Queued counts the bytes that Flush would write.
func (c *Conn) Queued() int { return len(c.out) }

// Flush writes the queued frames.
func (c *Conn) Flush() error {
	if len(c.out) == 0 {
		return nil
	}
	_, err := c.w.Write(c.out)
	if c.out = c.out[:0]; cap(c.out) > keepBytes {
		c.out = nil
	}
	return err
}
