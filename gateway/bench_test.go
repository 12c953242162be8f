package gateway

import (
	"bytes"
	"net"
	"testing"
)

// BenchmarkRun is a round trip over loopback through the gateway and the
// dispatcher, to a rung that does nothing. "echo" is the same trip with no server work.
func BenchmarkRun(b *testing.B) {
	r, _ := serve(b, 0)
	echo := must(net.Listen("tcp", "127.0.0.1:0"))
	defer echo.Close()
	go func() {
		for conn, err := echo.Accept(); err == nil; conn, err = echo.Accept() {
			buffer := make([]byte, 4096)
			for n, err := conn.Read(buffer); err == nil; n, err = conn.Read(buffer) {
				_, _ = conn.Write(buffer[:n])
			}
			conn.Close()
		}
	}()
	request, buffer := []byte(post(r.key, program("print(1+1)", 0))), make([]byte, 4096)
	for name, addr := range map[string]string{"gateway": r.addr, "echo": echo.Addr().String()} {
		b.Run(name, func(b *testing.B) {
			conn := must(net.Dial("tcp", addr))
			defer conn.Close()
			b.ReportAllocs()
			for b.Loop() {
				must(conn.Write(request))
				if got := buffer[:must(conn.Read(buffer))]; !bytes.Contains(got, []byte("print(1+1)")) {
					b.Fatalf("got %s", got)
				}
			}
		})
	}
}
