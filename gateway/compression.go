package gateway

import (
	"bufio"
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"strings"

	"github.com/gofiber/fiber/v2"
	"github.com/klauspost/compress/zstd"
	brotli "github.com/molecule-man/go-brrr"
	"github.com/valyala/fasthttp"

	"github.com/rung/rung/api"
)

// zstdWindow is the most that HTTP lets a sender use (RFC 9659).
const zstdWindow = 8 << 20

// codec is a content encoding.
type codec struct {
	name string
	// memory is about the most that its decoder holds.
	memory int64
	open   func(*bufio.Reader) (io.ReadCloser, error)
}

var codecs = []codec{
	{"gzip", 64 << 10, func(r *bufio.Reader) (io.ReadCloser, error) { return gzip.NewReader(r) }},
	{"deflate", 64 << 10, openDeflate},
	{"br", 20 << 20, func(r *bufio.Reader) (io.ReadCloser, error) { return brotli.NewReader(r), nil }},
	{"zstd", zstdWindow + 2<<20, openZstd},
}

// openDeflate takes the zlib format that HTTP means by the name, and the bare one that some clients send.
func openDeflate(r *bufio.Reader) (io.ReadCloser, error) {
	if head, _ := r.Peek(2); len(head) == 2 && head[0]&0x0f == 8 && (int(head[0])<<8|int(head[1]))%31 == 0 {
		return zlib.NewReader(r)
	}
	return flate.NewReader(r), nil
}

func openZstd(r *bufio.Reader) (io.ReadCloser, error) {
	decoder, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(zstdWindow))
	if err != nil {
		return nil, err
	}
	return decoder.IOReadCloser(), nil
}

// codecOf returns nil for a body that isn't compressed.
func codecOf(header *fasthttp.RequestHeader) (*codec, error) {
	name := strings.ToLower(string(bytes.Join(header.PeekAll(fiber.HeaderContentEncoding), []byte(", "))))
	// Some clients put their character set here.
	if name == "" || name == "identity" || name == "utf-8" {
		return nil, nil
	}
	for i := range codecs {
		if codecs[i].name == strings.TrimPrefix(name, "x-") {
			return &codecs[i], nil
		}
	}
	return nil, invalid("Content-Encoding: %.40q is not offered; use one of gzip, deflate, br and zstd, or none", name)
}

func (s *Server) expand(wire *upload, codec *codec) ([]byte, error) {
	e := &wire.conn.exchange
	if err := s.bodies.take(e, codec.memory); err != nil {
		return nil, err
	}
	defer s.bodies.giveBack(e, codec.memory)

	var body []byte
	source := bufio.NewReader(wire)
	decoder, err := codec.open(source)
	if err == nil {
		defer decoder.Close()
		body, err = s.gather(wire.conn, decoder, freeBytes)
	}
	if err == nil {
		if _, end := source.ReadByte(); end == nil {
			err = errors.New("more follows its end")
		}
	}
	switch {
	case api.CodeOf(wire.err) != "":
		return nil, wire.err
	case err == nil || api.CodeOf(err) != "":
		return body, err
	}
	return nil, invalid("the body is not valid %s (%v); compress it as Content-Encoding says, or drop that header", codec.name, err)
}
