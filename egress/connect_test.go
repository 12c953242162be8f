package egress

import (
	"bytes"
	"crypto/tls"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

type recorder struct {
	net.Conn
	to *bytes.Buffer
}

func (r recorder) Write(p []byte) (int, error) { return r.to.Write(p) }

// helloFor is a real ClientHello, in records of at most size bytes.
func helloFor(name string, size int) (records []byte) {
	var sent bytes.Buffer
	_ = tls.Client(replayed{recorder{to: &sent}, strings.NewReader("")}, &tls.Config{ServerName: name, InsecureSkipVerify: true}).Handshake()
	for part := range slices.Chunk(sent.Bytes()[5:], size) {
		records = append(append(records, tlsHandshake, 3, 1, byte(len(part)>>8), byte(len(part))), part...)
	}
	return records
}

func TestTheNameInAHelloMustBeTheHosts(t *testing.T) {
	r := setUp(t, Options{}, allow("a.test", "b.test", "a.test:8443", "203.0.113.99"))
	received := make(chan []byte)
	sink := listen(t, func(conn net.Conn) {
		data, _ := io.ReadAll(conn)
		received <- data
	})
	for _, c := range []struct {
		where, name string
		want        rule
	}{
		{"a.test:443", "a.test", allowed}, {"a.test:443", "A.TEST", allowed}, {"203.0.113.99:443", "", allowed},
		{"a.test:443", "b.test", tlsNameMismatch}, {"a.test:8443", "b.test", tlsNameMismatch}, {"a.test:443", "", tlsNameMismatch},
		{"a.test:8443", "", tlsNameMismatch}, {"203.0.113.99:443", "a.test", tlsNameMismatch}, {"a.test:443", "*.a.test", tlsNameMismatch},
	} {
		r.route(c.where, sink)
		for _, size := range []int{3, 1 << 14} {
			hello, w := helloFor(c.name, size), r.connect(c.where)
			_ = w.send(string(hello[:1])).send(string(hello[1:99])).send(string(hello[99:])).CloseWrite()
			if got := <-received; c.want == allowed {
				is(t, bytes.Equal(got, hello), true)
			} else {
				is(t, len(got), 0)
				is(t, w.rest(), string(accessDenied))
				r.denied(c.where, c.want)
			}
		}
	}
}

func TestTheWebsPortsCarryNothingElse(t *testing.T) {
	r := setUp(t, Options{}, withSecret(allow("a.test", "a.test:7"), "a.test:7"))
	for _, where := range []string{"a.test:443", "a.test:7"} {
		r.route(where, listen(t, echo))
		for _, start := range []string{"\x15\x03\x01\x00\x02\x01\x5a", "\x00GET / HTTP/1.1\r\n\r\n", "\x16\x03\x01\x00\x04\x01\x00\x00\x00"} {
			is(t, strings.Contains(r.connect(where).send(start).rest(), start), false)
			r.denied(where, wrongProtocol)
		}
	}
}

func TestOtherProtocols(t *testing.T) {
	r := setUp(t, Options{}, allow("a.test:7", "a.test:25"))
	r.route("a.test:7", listen(t, echo))
	for _, first := range []string{"ping", "PING\r\n", "GET key\r\n", "*1\r\n$4\r\nPING\r\n", "SSH-2.0-x\r\n", "\x00", "\x16\x03\x00\x00", "PRI * HTTP/2.0\r\n\r\n"} {
		r.connect("a.test:7").send(first).expect(first)
	}

	// This server speaks first, and last after the program has ended its side.
	r.route("a.test:25", listen(t, func(conn net.Conn) {
		_, _ = io.WriteString(conn, "220\r\n")
		data, _ := io.ReadAll(conn)
		_, _ = conn.Write(data)
	}))
	w, big := r.connect("a.test:25"), make([]byte, 3*copyBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(big)
	w.expect("220\r\n")
	_ = w.send(string(big)).CloseWrite()
	is(t, w.rest() == string(big), true)
	is(t, len(r.Denials()), 0)
}

func TestWhatStartsLateIsCheckedToo(t *testing.T) {
	const sslRequest = "\x00\x00\x00\x08\x04\xd2\x16\x2f"
	r := setUp(t, Options{}, allow("db.test:5432"))
	r.route("db.test:5432", listen(t, echo))
	for name, fine := range map[string]bool{"db.test": true, "": true, "other.test": false} {
		w, hello := r.connect("db.test:5432"), string(helloFor(name, 100))
		w.send(sslRequest + hello[:1]).expect(sslRequest + hello[:1])
		w.send(hello[1:200]).expect(hello[1:200])
		if w.send(hello[200:]); fine {
			w.expect(hello[200:])
		} else {
			is(t, len(w.rest()) < len(hello[200:]), true)
			r.denied("db.test:5432", tlsNameMismatch)
		}
	}
	w := r.connect("db.test:5432")
	w.send("\r\n").expect("\r\n")
	w.send("get / HT").expect("get / HT")
	is(t, w.send("TP/1.1\r\nHost: other.test\r\n\r\n").rest(), "")
	r.denied("db.test:5432", wrongProtocol)
}

func FuzzReadHello(f *testing.F) {
	for _, size := range []int{1, 4, 77, 1 << 14} {
		hello := helloFor("a.test", size)
		if name, err := readHello(bytes.NewReader(hello)); name != "a.test" || err != nil {
			f.Fatalf("records of %d gave %q, %v", size, name, err)
		}
		f.Add(hello)
		f.Add(hello[:len(hello)-1])
	}
	f.Add([]byte("\x16\x03\x01\xff\xff\x01\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		name, err := readHello(bytes.NewReader(data))
		again, errAgain := readHello(iotest.OneByteReader(bytes.NewReader(data)))
		if name != again || (err == nil) != (errAgain == nil) {
			t.Fatalf("whole it gave %q, %v, and byte by byte %q, %v", name, err, again, errAgain)
		}
		new(lookout).check(data)
	})
}
