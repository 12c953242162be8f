package agent

import (
	"errors"
	"io"

	"github.com/rung/rung/guest/protocol"
)

// maxServed is far above what a host asks for at once.
const maxServed = 4096

var errHostGone = errors.New("the connection to the host has ended")

// takeStreamFrame handles a frame of the tunnel, which begins with the host's first stream.
func (a *agent) takeStreamFrame(out *protocol.Writer, id uint32, frame protocol.Frame) error {
	if a.tunnel == nil && frame.Kind == protocol.KindOpen {
		var tunnel *protocol.Tunnel
		serve := func(service protocol.Service, s *protocol.Stream) { a.serveStream(tunnel, service, s) }
		tunnel = protocol.NewTunnel(out, protocol.TunnelOptions{ID: id, Serve: serve, MaxServed: maxServed})
		a.tunnel = tunnel
	}
	if !a.tunnel.Owns(frame) {
		return nil
	}
	return a.tunnel.Take(frame)
}

// serveStream runs in a goroutine of the stream's own. Services that fail midway abort it.
func (a *agent) serveStream(tunnel *protocol.Tunnel, service protocol.Service, s *protocol.Stream) {
	defer s.Close()
	switch service {
	case protocol.ServiceCell:
		a.serveCell(s)
	case protocol.ServiceMemory:
		a.serveMemory(s)
	case protocol.ServiceFiles:
		a.serveFiles(s)
	case protocol.ServiceProcess:
		a.serveProcess(s)
	case protocol.ServiceWire:
		serveOutfit(s, func(request protocol.Wire, _ io.Reader) error { return a.wire(tunnel, request) })
	case protocol.ServiceMount:
		serveOutfit(s, a.mountLayer)
	default:
		s.Abort()
	}
}

// quietTunnel leaves nothing in flight for a checkpoint.
func (a *agent) quietTunnel() {
	if a.tunnel != nil {
		a.unwire()
		a.tunnel.Quiet()
	}
}

// closeTunnel cuts the streams of a host that has gone.
func (a *agent) closeTunnel() {
	if a.tunnel != nil {
		a.tunnel.Close(errHostGone)
		a.tunnel = nil
	}
}
