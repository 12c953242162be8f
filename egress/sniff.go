package egress

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
)

// cargo is what a CONNECT carries.
type cargo uint8

const (
	undecided cargo = iota
	carriesNothing
	carriesTLS
	carriesHTTP
	carriesOther
)

// tlsHandshake starts a TLS record of that kind. The major version, 3, follows.
const tlsHandshake = 22

var (
	// requestLine is looser than HTTP, as servers are.
	requestLine = regexp.MustCompile(`(?i)^\s*[a-z][\w-]*[ \t]+[^\n]*[ \t]HTTP/1\.\d\s*\n`)
	methods     = strings.Fields("GET HEAD POST PUT PATCH DELETE OPTIONS TRACE CONNECT")
)

// sniff finds what the program speaks, without taking its bytes. Unless
// webOnly, a server that speaks first settles it as some other protocol.
func (l *link) sniff(webOnly bool) cargo {
	if !webOnly {
		l.client.listen(nil)
		select {
		case <-l.client.stirred:
		case <-l.server.stirred:
			return carriesOther
		}
	}
	defer l.hurry()()
	for seen := 0; ; {
		data, err := l.client.peek(seen)
		if err != nil && seen == 0 {
			return carriesNothing
		} else if err != nil {
			return carriesOther
		}
		if kind := classify(data, seen, webOnly); kind != undecided {
			return kind
		}
		seen = len(data)
	}
}

// classify is undecided only about what can hardly be another protocol, whose
// client might be waiting for an answer. It was so about the first seen bytes.
func classify(data []byte, seen int, webOnly bool) cargo {
	switch {
	case data[0] == tlsHandshake && len(data) < 3 && (len(data) == 1 || data[1] == 3):
		return undecided
	case data[0] == tlsHandshake && data[1] == 3 && data[2] != 0:
		return carriesTLS
	case webOnly && isLetter(data[0]):
		return carriesHTTP
	case bytes.IndexByte(data[seen:], '\n') >= 0:
		if requestLine.Match(data) {
			return carriesHTTP
		}
	case slices.ContainsFunc(methods, func(method string) bool {
		n := min(len(data), len(method)+1)
		return string(data[:n]) == (method + " ")[:n]
	}):
		return undecided
	}
	return carriesOther
}
