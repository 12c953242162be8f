package agent

import (
	"bufio"
	"bytes"
	"fmt"
	"strings"
	"testing"
)

func TestTheForwarderFindsWhereARequestGoesAndEnds(t *testing.T) {
	const next = "GET http://next/ HTTP/1.1\r\n\r\n"
	for _, c := range []struct {
		request, loopback string
		endless           bool
	}{
		{"GET http://localhost/ HTTP/1.1\r\n\r\n", "[127.0.0.1:80 [::1]:80]", false},
		{"GET http://a:b@App.Localhost.:81?q=/ HTTP/1.1\n\n", "[127.0.0.1:81 [::1]:81]", false},
		{"PUT http://127.0.0.2:82/ HTTP/1.1\r\ncontent-length: 3\r\n\r\nabc", "[127.0.0.2:82]", false},
		{"PUT http://[::1]/ HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2;x\r\n\r\n\r\n0\r\nA: b\r\n\r\n", "[[::1]:80]", false},
		{"GET http://localhost.test/@localhost HTTP/1.1\r\n\r\n", "[]", false},
		{"GET http://localhost:65536/ HTTP/1.1\r\n\r\n", "[]", false},
		{"GET https://localhost/ HTTP/1.1\r\n\r\n", "[]", false},
		{"CONNECT 0.0.0.0:83 HTTP/1.1\r\n\r\n", "[127.0.0.1:83 [::1]:83]", true},
		{"GET http://a.test/ HTTP/1.1\r\nUpgrade: websocket\r\n\r\n", "[]", true},
		{"PUT http://a.test/ HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nnot hex\r\n", "[]", true},
		{"PUT http://localhost/ HTTP/1.1\r\nContent-Length: -1\r\n\r\n", "[]", true},
		{"GET http://localhost/ HTTP/1.1\r\nA: " + strings.Repeat("a", maxHead) + "\r\n\r\n", "[]", true},
		{"\x16\x03\x01\n", "[]", true},
	} {
		in := bufio.NewReaderSize(strings.NewReader(c.request+next), maxHead)
		h, err := readHead(in)
		if err != nil {
			t.Fatal(err)
		}
		passed, want := bytes.NewBuffer(h.raw), c.request
		if c.endless {
			want += next
		}
		err = h.copyBody(passed, in)
		if passed.String() != want || (err != nil) != c.endless || fmt.Sprint(h.loopback()) != c.loopback {
			t.Errorf("%.80q: passed %.120q to %v, %v", c.request, passed, h.loopback(), err)
		}
	}
}

func TestALocalServerSeesNoTraceOfAProxy(t *testing.T) {
	h, err := readHead(bufio.NewReader(strings.NewReader("GET http://localhost:1?a HTTP/1.1\r\nHost: b\r\nProxy-Connection: close\r\n\r\n")))
	if err != nil || string(h.direct()) != "GET /?a HTTP/1.1\r\nHost: b\r\n\r\n" {
		t.Errorf("got %+v, %v", h, err)
	}
}
