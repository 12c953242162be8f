package agent

import (
	"bufio"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/rung/rung/guest/protocol"
)

// forwarderPort is no usual server's, and is below those that kernels hand out.
const forwarderPort = 15128

// forwarder is the proxy that programs see. It passes their requests to the
// host, but for those to a server of their own. It decides nothing about what is allowed.
type forwarder struct {
	address netip.AddrPort

	mu       sync.Mutex
	attached sync.Cond
	tunnel   *protocol.Tunnel
}

func startForwarder() (*forwarder, error) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: forwarderPort})
	if err != nil {
		return nil, err
	}
	f := &forwarder{address: listener.Addr().(*net.TCPAddr).AddrPort()}
	f.attached.L = &f.mu
	go f.accept(listener)
	return f, nil
}

func (f *forwarder) accept(listener *net.TCPListener) {
	places := make(chan struct{}, protocol.MaxConnections)
	for {
		places <- struct{}{}
		client, err := listener.AcceptTCP()
		if err != nil {
			<-places
			time.Sleep(50 * time.Millisecond) // Memory or descriptors are short.
			continue
		}
		_ = client.SetKeepAlive(false)
		go func() {
			r := &relay{forwarder: f, client: client}
			r.in = bufio.NewReaderSize(r, maxHead)
			r.serve()
			<-places
		}()
	}
}

func (f *forwarder) attach(tunnel *protocol.Tunnel) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.tunnel = tunnel
	f.attached.Broadcast()
}

// toHost waits for a host, as a program may wake from a checkpoint before one has come.
func (f *forwarder) toHost() *protocol.Stream {
	f.mu.Lock()
	defer f.mu.Unlock()
	for ; ; f.attached.Wait() {
		if f.tunnel == nil {
			continue
		}
		if s, err := f.tunnel.Open(protocol.ServiceProxy); err == nil {
			return s
		}
	}
}

// upstream is a stream to the host, or a connection to a server in the sandbox.
type upstream interface {
	net.Conn
	CloseWrite() error
	Abort()
}

type localConn struct{ *net.TCPConn }

func (c localConn) Abort() {
	_ = c.SetLinger(0)
	c.Close()
}

// toLocal connects to a program's own server, if one is at any of these addresses.
func (f *forwarder) toLocal(addresses []netip.AddrPort) upstream {
	for _, address := range addresses {
		if address.Port() == f.address.Port() {
			break
		}
		conn, err := net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(address))
		if err == nil {
			_ = conn.SetKeepAlive(false)
			return localConn{conn}
		}
	}
	return nil
}
