package protocol

import (
	"errors"
	"fmt"
	"io"
)

// ErrWithdrawn means that the sender couldn't read all of a file. The stream carries on after it.
var ErrWithdrawn = errors.New("the content was withdrawn")

// Content reads what SendContent sent.
type Content struct {
	from      *Parcels
	size, got int64
	unread    []byte
	err       error
}

// Content expects size bytes, or any number for -1. It gives io.EOF only if they all came.
func (p *Parcels) Content(size int64) *Content { return &Content{from: p, size: size} }

func (c *Content) Read(p []byte) (int, error) {
	if err := c.await(); err != nil {
		return 0, err
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

// WriteTo saves a copy.
func (c *Content) WriteTo(w io.Writer) (total int64, _ error) {
	for {
		if err := c.await(); errors.Is(err, io.EOF) {
			return total, nil
		} else if err != nil {
			return total, err
		}
		n, err := w.Write(c.unread)
		c.unread = c.unread[n:]
		if total += int64(n); err != nil {
			return total, err
		}
	}
}

// Skip passes over the rest. It fails only if the stream is of no more use.
func (c *Content) Skip() error {
	if _, err := c.WriteTo(io.Discard); !errors.Is(err, ErrWithdrawn) {
		return err
	}
	return nil
}

func (c *Content) await() error {
	if len(c.unread) > 0 || c.err != nil {
		return c.err
	}
	kind, payload, err := c.from.Next()
	switch {
	case err != nil:
		c.err = err
	case kind == ParcelData && (c.size < 0 || int64(len(payload)) <= c.size-c.got):
		c.unread, c.got = payload, c.got+int64(len(payload))
	case kind == ParcelEnd && (c.size < 0 || c.got == c.size):
		c.err = io.EOF
	case kind == ParcelFailed:
		c.err = ErrWithdrawn
	default:
		c.err = fmt.Errorf("%w: a file isn't of the size announced", ErrMalformed)
	}
	return c.err
}
