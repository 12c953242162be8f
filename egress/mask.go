package egress

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"strings"
)

// tokenBytes are those of most secrets, and of their forms, in lower case.
const tokenBytes = `abcdefghijklmnopqrstuvwxyz0123456789-_.~+/=%\`

// mask overwrites the forms of secrets with asterisks, one for each byte, so lengths stay true. A nil one changes nothing.
type mask struct {
	// forms are in lower case.
	forms   [][]byte
	longest int
	// within marks the bytes that may be part of a form.
	within [256]bool
}

// newMask shares its forms with the others that were made from known.
func newMask(secrets []Secret, known *formCache) *mask {
	m := &mask{}
	var wide bool
	for _, secret := range secrets {
		set := known.of(secret.Value)
		m.forms, m.longest = append(m.forms, set.forms...), max(m.longest, set.longest)
		wide, m.within[' '] = wide || set.wide, m.within[' '] || set.spaced
	}
	// A program can tell which bytes these are, so they are one of three fixed sets, and not the secrets' own.
	for b := byte('!'); b <= '~'; b++ {
		m.within[b] = wide || strings.IndexByte(tokenBytes, b) >= 0
	}
	return m
}

// cover overwrites in data what it finds in folded, which is data as it arrived, in lower case.
func (m *mask) cover(data, folded []byte) {
	for _, form := range m.forms {
		for from, covered := 0, 0; ; from++ {
			i := bytes.Index(folded[from:], form)
			if i < 0 {
				break
			}
			from += i
			for covered = max(covered, from); covered < from+len(form); covered++ {
				data[covered] = '*'
			}
		}
	}
}

func (m *mask) text(text string) string {
	data := []byte(text)
	m.cover(data, appendFolded(nil, data))
	return string(data)
}

func (m *mask) header(h http.Header) http.Header {
	if m == nil {
		return h
	}
	for name, values := range h {
		for i, value := range values {
			values[i] = m.text(value)
		}
		if m.text(name) != name {
			delete(h, name)
		}
	}
	return h
}

func (m *mask) head(reply *http.Response) {
	if m != nil {
		reply.Status = m.text(reply.Status)
		m.header(reply.Header)
		reply.Header.Del("Accept-Ranges")
	}
}

// body returns a reply's body, decoded and masked, and its length. It refuses what it can't see through.
func (m *mask) body(reply *http.Response) (_ io.Reader, length int64, _ *verdict) {
	if reply.StatusCode == http.StatusPartialContent {
		return nil, 0, unmaskable.because("the server sent part of a reply, in which a secret couldn't be recognised; ask for the whole")
	}
	var decoded io.Reader
	var err error
	switch strings.ToLower(strings.Join(reply.Header.Values("Content-Encoding"), ",")) {
	case "", "identity":
		return &maskedReader{mask: m, from: reply.Body}, reply.ContentLength, nil
	case "gzip", "x-gzip":
		decoded, err = gzip.NewReader(reply.Body)
	case "deflate":
		decoded, err = zlib.NewReader(reply.Body)
	default:
		err = errors.ErrUnsupported
	}
	if errors.Is(err, io.EOF) {
		decoded = http.NoBody
	} else if err != nil {
		return nil, 0, unmaskable.because("the server's reply has a Content-Encoding that the proxy can't decode, so a secret couldn't be masked in it")
	}
	for _, name := range []string{"Content-Encoding", "Content-Length", "Content-Md5", "Content-Digest"} {
		reply.Header.Del(name)
	}
	return &maskedReader{mask: m, from: decoded}, unknownLength, nil
}

// maskedReader masks a stream, wherever its pieces end.
//
// It holds back the last unfinished word, which could be the start of a form.
// It doesn't check whether it is one: a program that had a server echo its
// guesses would learn the secret, byte by byte, from which of them were held.
type maskedReader struct {
	*mask
	from io.Reader
	// data and folded hold what was read and not yet returned. The first ready bytes are settled.
	data, folded []byte
	ready        int
	err          error
}

func (r *maskedReader) Read(p []byte) (int, error) {
	for r.ready == 0 && r.err == nil && len(p) > 0 {
		var n int
		n, r.err = r.from.Read(p)
		r.data, r.folded = append(r.data, p[:n]...), appendFolded(r.folded, p[:n])
		r.cover(r.data, r.folded)
		// Only a proper end releases the last word. In a stream that broke off, it may be half a secret.
		r.ready = len(r.data)
		for !errors.Is(r.err, io.EOF) && r.ready > 0 && len(r.data)-r.ready < r.longest-1 && r.within[r.folded[r.ready-1]] {
			r.ready--
		}
	}
	n := copy(p, r.data[:r.ready])
	r.data, r.folded = r.data[:copy(r.data, r.data[n:])], r.folded[:copy(r.folded, r.folded[n:])]
	if r.ready -= n; r.ready > 0 {
		return n, nil
	}
	return n, r.err
}

// appendFolded appends data with its ASCII letters in lower case, eight bytes at a time.
func appendFolded(to, data []byte) []byte {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	to = append(to, data...)
	rest := to[len(to)-len(data):]
	for ; len(rest) >= 8; rest = rest[8:] {
		word := binary.LittleEndian.Uint64(rest)
		// Each sum sets a byte's top bit: the first from 'A' up, and the second past 'Z'.
		low := word &^ tops
		upper := (low + (0x80-'A')*ones) &^ (low + (0x80-'Z'-1)*ones) &^ word & tops
		binary.LittleEndian.PutUint64(rest, word|upper>>2)
	}
	for i, b := range rest {
		if 'A' <= b && b <= 'Z' {
			rest[i] = b | 0x20
		}
	}
	return to
}
