// Package remote is the host's end of the channel to a sandbox's agent. The
// guest is hostile: all that it sends is bounded in size, and each call in time.
package remote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"sync"

	"github.com/rung/rung/api"
	"github.com/rung/rung/guest/protocol"
)

// ErrLost is wrapped by every error that leaves the sandbox unusable: its
// channel closed, or its agent broke the protocol or didn't answer. The rung
// knows best why, such as a kill for want of memory.
var ErrLost = errors.New("the sandbox was lost")

// maxStrayBytes bounds the frames that answer no open call. An honest agent
// sends only what was under way when an earlier connection was cut.
const maxStrayBytes = 16 << 20

// Language is how an image runs a language of its own. An image.Language converts to it.
type Language = protocol.Commands

// Image is what the client must know about the sandbox's root file system.
type Image struct {
	// Env holds NAME=VALUE pairs, laid over tiers.BaseEnv.
	Env       []string
	Languages map[string]Language
}

// Client talks to one agent. Warm, PrepareCheckpoint, Restored, SetLimits and Exec
// may be called one at a time, and the other methods at any time.
type Client struct {
	conn   io.ReadWriteCloser
	out    *protocol.Writer
	image  Image
	limits api.Limits
	// alive ends with the connection, and its cause says why.
	alive context.Context
	end   context.CancelCauseFunc

	mu       sync.Mutex
	lastCall uint64
	calls    map[uint64]*call
	// tunnel is nil until the first stream, and proxy until Wire.
	tunnel *protocol.Tunnel
	proxy  func(net.Conn)
}

// Connect greets the agent, waiting until ctx ends for one that is still
// starting. It skips whatever an earlier connection left in the stream. The
// client owns conn, even on failure; closing conn must interrupt its reads and writes.
func Connect(ctx context.Context, conn io.ReadWriteCloser, image Image) (*Client, error) {
	c := &Client{
		conn: conn, out: protocol.NewWriter(conn), image: image, limits: api.DefaultLimits(),
		lastCall: rand.Uint64(), calls: map[uint64]*call{},
	}
	c.alive, c.end = context.WithCancelCause(context.Background())
	go c.route()
	if err := c.ask(ctx, protocol.KindHello, protocol.Hello{Version: protocol.Version, Env: image.Env}); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close closes the channel. The agent stops any program that is running.
func (c *Client) Close() error {
	_ = c.lose(errors.New("its channel was closed"))
	return nil
}

// Lost is closed once the client is of no more use.
func (c *Client) Lost() <-chan struct{} { return c.alive.Done() }

// lose ends the connection, and returns the first reason that was given for that.
func (c *Client) lose(why error) error {
	if errors.Is(why, io.EOF) {
		why = errors.New("its channel ended") // No reader of a stream may take this for a clean end.
	}
	c.end(fmt.Errorf("%w: %w", ErrLost, why))
	c.conn.Close()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tunnel != nil {
		c.tunnel.Close(context.Cause(c.alive))
	}
	return context.Cause(c.alive)
}

// route hands each frame to its call or stream.
func (c *Client) route() {
	in := protocol.NewReader(c.conn)
	for stray := 0; stray <= maxStrayBytes; {
		frame, err := in.Next()
		if err != nil {
			_ = c.lose(err)
			return
		}
		c.mu.Lock()
		to, tunnel := c.calls[frame.Call], c.tunnel
		c.mu.Unlock()
		if tunnel.Owns(frame) {
			if err := tunnel.Take(frame); err != nil {
				_ = c.lose(err)
				return
			}
			continue
		}
		if to == nil {
			stray += frameCost + len(frame.Payload)
			continue
		}
		frame.Payload = bytes.Clone(frame.Payload)
		select {
		case to.frames <- frame:
		case <-to.closed:
		case <-c.alive.Done():
			return
		}
	}
	_ = c.lose(errors.New("its agent keeps sending what wasn't asked for"))
}
