package gateway

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	brotli "github.com/molecule-man/go-brrr"

	"github.com/rung/rung/api"
)

const (
	smallLimit = 256 << 10
	expect100  = "Expect: 100-continue"
	probeText  = "GET /healthz HTTP/1.1\r\nHost: rung\r\n\r\n"
)

func inChunks(body string) string { return fmt.Sprintf("%x\r\n%s\r\n0\r\n\r\n", len(body), body) }

func TestTheLimitOnABodyIsExact(t *testing.T) {
	r, _ := serve(t, smallLimit)
	l := r.dial()
	for _, size := range []int{0, prefetchBytes, prefetchBytes + 1, freeBytes - 1, freeBytes, freeBytes + 1, smallLimit} {
		body := program("hi", size)
		l.send(post(r.key, body)).reply().ran("hi")
		l.send(head(r.key, chunked) + inChunks(body)).reply().ran("hi")
	}
	over := program("hi", smallLimit+1)
	for _, text := range []string{post(r.key, over), head(r.key, chunked) + inChunks(over), head(r.key, 1<<60) + over} {
		l := r.dial().send(text)
		l.reply().refused(413, api.CodeTooLarge, "the body is over the limit of 256 KiB")
		l.ends()
	}
}

var compressors = map[string]func(io.Writer) io.WriteCloser{
	"gzip":    func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) },
	"x-gzip":  func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) },
	"deflate": func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) },
	"Deflate": func(w io.Writer) io.WriteCloser { return must(flate.NewWriter(w, flate.BestSpeed)) },
	"br":      func(w io.Writer) io.WriteCloser { return must(brotli.NewWriter(w, 4)) },
	"zstd":    func(w io.Writer) io.WriteCloser { return must(zstd.NewWriter(w)) },
}

func compress(encoding, text string) string {
	var packed bytes.Buffer
	w := compressors[encoding](&packed)
	must(io.WriteString(w, text))
	w.Close()
	return packed.String()
}

func TestCompressedBodies(t *testing.T) {
	r, _ := serve(t, smallLimit)
	for encoding := range compressors {
		header, fits := "Content-Encoding: "+encoding, compress(encoding, program("hi", smallLimit))
		r.run(fits, header).ran("hi")
		l := r.dial()
		for range 2 {
			l.send(head(r.key, chunked, header) + inChunks(fits)).reply().ran("hi")
		}
		for _, size := range []int{smallLimit + 1, 40 * smallLimit} {
			r.run(compress(encoding, program("hi", size)), header).refused(413, api.CodeTooLarge, "once decompressed")
		}
		for _, broken := range []string{fits[:len(fits)-1], fits + "more", program("hi", 0)} {
			r.run(broken, header).refused(400, api.CodeInvalidRequest, "is not valid")
		}
	}
	r.run("x", "Content-Encoding: gzip, gzip").refused(400, api.CodeInvalidRequest, "Content-Encoding")
	r.run(compress("gzip", "{}")).refused(400, api.CodeInvalidRequest, "Content-Encoding: gzip")

	// These expand to nothing, so only the bytes sent can stop them.
	nothing := compress("gzip", "")
	endless := inChunks(strings.Repeat(nothing, smallLimit/len(nothing)+1))
	r.dial().send(head(r.key, chunked, "Content-Encoding: gzip")+endless).reply().refused(413, api.CodeTooLarge, "the body is over")
	// This frame's header asks for a window of 512 MiB.
	r.run("\x28\xb5\x2f\xfd\x00\x98\x11\x00\x00{}", "Content-Encoding: zstd").refused(400, api.CodeInvalidRequest, "is not valid zstd")
	if held := r.held(); held != 0 {
		t.Errorf("%d bytes are still charged", held)
	}
}

func TestABodyThatIsCutShortNeverRuns(t *testing.T) {
	r, _ := serve(t, 0)
	body := program("panic", 2*prefetchBytes)
	for text, words := range map[string]string{
		head(r.key, len(body)+1) + body:                                        "Content-Length",
		head(r.key, chunked) + strings.TrimSuffix(inChunks(body), "0\r\n\r\n"): "chunked",
		head(r.key, chunked) + "zz\r\n":                                        "chunked",
	} {
		l := r.dial().send(text)
		_ = l.Conn.(*net.TCPConn).CloseWrite()
		l.reply().refused(400, api.CodeInvalidRequest, words)
		l.ends()
	}
}

func TestTheKeyIsCheckedBeforeALargeBodyAndAgainAfter(t *testing.T) {
	r, _ := serve(t, 0)
	body := program("hi", 1<<20)
	r.dial().send(head("wrong", len(body))+body[:prefetchBytes]).reply().refused(401, api.CodeUnauthorized, "key")
	r.dial().send(head("wrong", chunked)).reply().refused(401, api.CodeUnauthorized, "key")

	l := r.dial().send(head(r.key, len(body)) + body[:prefetchBytes])
	eventually(t, func() bool { return r.held() > 0 })
	r.admin("DELETE /admin/tenants/default", "")
	l.send(body[prefetchBytes:]).reply().refused(401, api.CodeUnauthorized, "key")
}

func TestExpectContinue(t *testing.T) {
	r, _ := serve(t, smallLimit)
	l := r.dial()
	for _, body := range []string{program("hi", 0), program("hi", smallLimit)} {
		if got := l.send(head(r.key, len(body), expect100)).reply(); got.status != 100 {
			t.Fatalf("got %d %s", got.status, got.body)
		}
		l.send(body).reply().ran("hi")
	}
	for text, status := range map[string]int{
		head("wrong", 10, expect100):                                    401,
		head(r.key, smallLimit+1, expect100):                            413,
		strings.Replace(head(r.key, 10, expect100), "/run", "/walk", 1): 404,
	} {
		l := r.dial().send(text)
		decoded[api.ErrorReply](l.reply(), status)
		l.ends()
	}
	// The handler runs once, not once more for the question.
	l = r.dial().send("DELETE /admin/tenants/default HTTP/1.1\r\nHost: rung\r\nX-API-Key: " + adminKey + "\r\n" + expect100 + "\r\n\r\n")
	if first, second := l.reply(), l.reply(); first.status != 100 || second.status != 204 {
		t.Errorf("got %d, then %d", first.status, second.status)
	}
}

func TestAnUnreadBodyIsNeverTakenForARequest(t *testing.T) {
	r, _ := serve(t, 0)
	large := strings.Repeat(probeText, 1000)
	for _, text := range []string{
		post("wrong", large),
		head("wrong", chunked) + inChunks(probeText),
		head("wrong", len(probeText), expect100) + probeText,
		head(r.key, len(large), "Content-Encoding: gzip") + large,
		strings.Replace(post("", large), "POST /run", "GET /readyz", 1),
	} {
		l := r.dial().send(text)
		if got := l.reply(); !got.closes {
			t.Errorf("%d left the connection open", got.status)
		}
		l.ends()
	}
	// A small one has been read whole, so the connection goes on.
	l := r.dial().send(post("wrong", probeText) + post(r.key, program("hi", 0)))
	l.reply().refused(401, api.CodeUnauthorized, "key")
	l.reply().ran("hi")
}

func (r *rig) held() int64 {
	r.bodies.mu.Lock()
	defer r.bodies.mu.Unlock()
	return r.bodies.total
}

func TestBodiesInFlightShareABudget(t *testing.T) {
	r, _ := serve(t, 0)
	r.admin("POST /admin/tenants", `{"name":"other"}`)
	other := decoded[api.Key](r.admin("POST /admin/tenants/other/keys", ""), 201).Key
	begin := func(key string) *line {
		return r.dial().send(head(key, DefaultMaxBodyBytes) + program("hi", prefetchBytes))
	}
	var uploads []*line
	hold := func(key string) {
		before := r.held()
		uploads = append(uploads, begin(key))
		eventually(t, func() bool { return r.held() > before })
	}

	for range bodiesAtOnce - 1 {
		hold(r.key)
	}
	begin(r.key).reply().refused(503, api.CodeOverloaded, "room")
	hold(other)
	large := program("hi", 1<<20)
	r.dial().send(head(other, chunked)+inChunks(large)).reply().refused(503, api.CodeOverloaded, "room")
	r.run(compress("br", large), "Content-Encoding: br").refused(503, api.CodeOverloaded, "room")
	r.run(program("hi", freeBytes-1)).ran("hi")

	for _, l := range uploads {
		l.Close()
	}
	eventually(t, func() bool { return r.held() == 0 })
	r.run(large).ran("hi")
}
