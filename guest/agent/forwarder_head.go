package agent

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// maxHead bounds the head of a request that the forwarder looks into. A longer one is the host's to judge.
const maxHead = 64 << 10

// head is as much of a request to a proxy as tells where it goes and where it ends.
type head struct {
	raw []byte
	// authority is empty unless the request is a CONNECT, or is for an http URL.
	method, authority, path, version string
	fields                           []string

	length  int64
	chunked bool
	// endless is true if all that follows on the connection belongs to this request.
	endless bool
}

// readHead never refuses a request. What it can't follow is endless, and has no authority.
func readHead(in *bufio.Reader) (*head, error) {
	h := &head{}
	for {
		line, err := in.ReadSlice('\n')
		if h.raw = append(h.raw, line...); len(h.raw) == 0 {
			return nil, err
		}
		text := strings.TrimRight(string(line), "\r\n")
		switch {
		case err != nil || len(h.raw) > maxHead:
		case h.method == "":
			if h.takeRequestLine(text) {
				continue
			}
		case text == "":
			return h, nil
		case h.takeField(text):
			continue
		}
		return &head{raw: h.raw, endless: true}, nil
	}
}

func (h *head) takeRequestLine(line string) bool {
	parts := strings.Fields(line)
	if len(parts) != 3 {
		return false
	}
	h.method, h.version = parts[0], parts[2]
	if h.method == "CONNECT" {
		h.authority, h.endless = parts[1], true
	} else if rest, ok := strings.CutPrefix(parts[1], "http://"); ok {
		end := strings.IndexAny(rest+"/", "/?")
		h.authority, h.path = rest[strings.LastIndex(rest[:end], "@")+1:end], "/"+strings.TrimPrefix(rest[end:], "/")
	}
	return true
}

func (h *head) takeField(line string) bool {
	name, value, _ := strings.Cut(line, ":")
	switch strings.ToLower(name) {
	case "proxy-connection", "proxy-authorization":
		return true
	case "upgrade":
		h.endless = true
	case "transfer-encoding":
		h.chunked = true
	case "content-length":
		length, err := strconv.ParseUint(strings.TrimSpace(value), 10, 63)
		if err != nil {
			return false
		}
		h.length = int64(length)
	}
	h.fields = append(h.fields, line)
	return true
}

// direct is the head that the client would have sent with no proxy.
func (h *head) direct() []byte {
	lines := append([]string{h.method + " " + h.path + " " + h.version}, h.fields...)
	return []byte(strings.Join(lines, "\r\n") + "\r\n\r\n")
}

// loopback gives the addresses in the sandbox that the request may mean.
func (h *head) loopback() []netip.AddrPort {
	host, portText, err := net.SplitHostPort(h.authority)
	if err != nil {
		host = strings.Trim(h.authority, "[]")
	}
	port, err := strconv.ParseUint(cmp.Or(portText, "80"), 10, 16)
	if err != nil {
		return nil
	}
	at := func(ip netip.Addr) netip.AddrPort { return netip.AddrPortFrom(ip, uint16(port)) }
	ip, _ := netip.ParseAddr(host)
	switch name := "." + strings.ToLower(strings.TrimSuffix(host, ".")); {
	case ip.IsLoopback():
		return []netip.AddrPort{at(ip.Unmap())}
	case ip.IsUnspecified() || strings.HasSuffix(name, ".localhost") || name == ".sandbox":
		return []netip.AddrPort{at(netip.AddrFrom4([4]byte{127, 0, 0, 1})), at(netip.IPv6Loopback())}
	}
	return nil
}

// copyBody copies the rest of the request as it is. It gives io.EOF if the connection ended with it.
func (h *head) copyBody(to io.Writer, in *bufio.Reader) error {
	if !h.endless && !h.chunked {
		_, err := io.CopyN(to, in, h.length)
		return err
	}
	if !h.endless {
		if err := copyChunks(to, in); !errors.Is(err, strconv.ErrSyntax) {
			return err
		}
	}
	_, err := io.Copy(to, in)
	return cmp.Or(err, io.EOF)
}

func copyChunks(to io.Writer, in *bufio.Reader) error {
	for trailer := false; ; {
		line, err := in.ReadSlice('\n')
		if _, unsent := to.Write(line); unsent != nil || err != nil {
			return cmp.Or(unsent, err)
		}
		digits, _, _ := bytes.Cut(bytes.TrimSpace(line), []byte(";"))
		if trailer {
			if len(digits) == 0 {
				return nil
			}
			continue
		}
		size, err := strconv.ParseUint(string(digits), 16, 62)
		if err != nil {
			return strconv.ErrSyntax
		}
		if trailer = size == 0; !trailer {
			if _, err := io.CopyN(to, in, int64(size)+int64(len("\r\n"))); err != nil {
				return err
			}
		}
	}
}
