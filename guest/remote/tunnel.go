package remote

import (
	"context"
	"math/rand/v2"

	"github.com/rung/rung/guest/protocol"
)

// maxServed bounds the streams that an agent can have the host serve. An honest
// one opens half as many; the rest are for those that the host is slow to finish with.
const maxServed = 2 * protocol.MaxConnections

// sendBuffer lets a stream's whole window wait in the channel.
const sendBuffer = 1 << 20

// Stream is a net.Conn to the agent, with CloseWrite, Abort and Done.
type Stream = protocol.Stream

// stream opens a stream, at no cost in round trips. As with a dial, the end of
// ctx has no hold on it afterwards. Its errors wrap ErrLost if the channel is gone.
func (c *Client) stream(ctx context.Context, service protocol.Service) (*Stream, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.alive.Err() != nil {
		return nil, context.Cause(c.alive)
	}
	if c.tunnel == nil {
		if socket, ok := c.conn.(interface{ SetWriteBuffer(int) error }); ok {
			_ = socket.SetWriteBuffer(sendBuffer) // A smaller one only wakes the guest more often.
		}
		c.tunnel = protocol.NewTunnel(c.out, protocol.TunnelOptions{ID: rand.Uint32(), Host: true, Serve: c.serve, MaxServed: maxServed})
	}
	return c.tunnel.Open(service)
}

// serve takes a stream that the agent opened. One that it leaves alone is aborted.
func (c *Client) serve(service protocol.Service, s *Stream) {
	c.mu.Lock()
	proxy := c.proxy
	c.mu.Unlock()
	if service == protocol.ServiceProxy && proxy != nil {
		proxy(s)
		<-s.Done()
	}
}
