package egress

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
)

// unknownLength is a body's when only its end will tell.
const unknownLength = -1

// hopHeaders are about one connection, and aren't passed on.
var hopHeaders = []string{
	"Connection", "Keep-Alive", "Proxy-Connection", "Proxy-Authorization", "Proxy-Authenticate",
	"Te", "Trailer", "Transfer-Encoding", "Upgrade", "Http2-Settings",
}

func dropHopHeaders(h http.Header) {
	for name := range tokens(h, "Connection") {
		h.Del(name)
	}
	for _, name := range hopHeaders {
		h.Del(name)
	}
}

// tokens is the set of a header's comma-separated values, in lower case.
func tokens(h http.Header, name string) map[string]bool {
	all := map[string]bool{}
	for token := range strings.SplitSeq(strings.ToLower(strings.Join(h.Values(name), ",")), ",") {
		if token = strings.TrimSpace(token); token != "" {
			all[token] = true
		}
	}
	return all
}

// frame says how a body ends. The proxy always writes this itself, so that a
// server can't find a second request where the proxy saw a body.
func frame(h http.Header, length int64) {
	if length == unknownLength {
		h.Del("Content-Length")
		h.Set("Transfer-Encoding", "chunked")
	} else {
		h.Set("Content-Length", strconv.FormatInt(length, 10))
	}
}

// writeHead leaves out headers whose names aren't valid.
func writeHead(to io.Writer, firstLines string, h http.Header) error {
	head := bytes.NewBufferString(firstLines + "\r\n")
	_ = h.Write(head)
	head.WriteString("\r\n")
	_, err := to.Write(head.Bytes())
	return err
}

// readReply reads a reply's head. Its error never quotes the server, which may have echoed a secret.
func readReply(from *stream, r *http.Request) (*http.Response, error) {
	if _, err := from.peekHead(); err != nil {
		return nil, err
	}
	reply, err := http.ReadResponse(from.in, r)
	if err != nil || reply.ProtoMajor != 1 || reply.StatusCode < 100 {
		return nil, errors.New("the reply isn't well-formed HTTP/1")
	}
	return reply, nil
}

// copyBody passes each piece on as it arrives. If trailer isn't nil the pieces are chunks, and it is called after the last.
func copyBody(to io.Writer, from io.Reader, trailer func() http.Header) error {
	if from == http.NoBody && trailer == nil {
		return nil
	}
	buffer := buffers.Get().(*[copyBytes]byte)
	defer buffers.Put(buffer)
	// The room around a piece is for its chunk's size and line ends.
	const before, after = 16, 2
	for {
		n, err := from.Read(buffer[before : copyBytes-after])
		start, end := before, before+n
		if n > 0 && trailer != nil {
			size := fmt.Sprintf("%x\r\n", n)
			start -= copy(buffer[before-len(size):], size)
			end += copy(buffer[end:], "\r\n")
		}
		if n > 0 {
			if _, err := to.Write(buffer[start:end]); err != nil {
				return err
			}
		}
		switch {
		case err == nil:
		case !errors.Is(err, io.EOF):
			return err
		case trailer == nil:
			return nil
		default:
			return writeHead(to, "0", trailer())
		}
	}
}
