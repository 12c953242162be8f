package remote

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/rung/rung/guest/protocol"
	"github.com/rung/rung/tiers"
)

// Wire is tiers.Outfitter's. It is needed again on each new connection, and after PrepareCheckpoint.
func (c *Client) Wire(ctx context.Context, wiring tiers.Wiring) error {
	c.mu.Lock()
	c.proxy = wiring.Serve
	c.mu.Unlock()
	return c.outfit(ctx, protocol.ServiceWire, protocol.Wire{CA: wiring.CA, Env: wiring.Env}, nil)
}

// Mount is tiers.Outfitter's. The caller sees to the sandbox's memory limit.
func (c *Client) Mount(ctx context.Context, layer tiers.Layer) error {
	return c.outfit(ctx, protocol.ServiceMount, protocol.Mount{Bytes: layer.Bytes}, layer.Tar)
}

// outfit sends a line of JSON and a body, if any, and waits for the agent's verdict.
func (c *Client) outfit(ctx context.Context, service protocol.Service, message any, body io.Reader) error {
	s, err := c.stream(ctx, service)
	if err != nil {
		return err
	}
	defer s.Abort()
	defer context.AfterFunc(ctx, s.Abort)()
	if err = json.NewEncoder(s).Encode(message); err == nil && body != nil {
		_, err = io.Copy(s, body)
	}
	if err == nil {
		err = s.CloseWrite()
	}
	var answer []byte
	// The agent may refuse before it has read everything.
	if err == nil || errors.Is(err, protocol.ErrUnread) {
		answer, err = io.ReadAll(io.LimitReader(s, protocol.MaxPayload+1))
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return fmt.Errorf("outfitting the sandbox: %w", ctx.Err())
	case err != nil:
		return fmt.Errorf("outfitting the sandbox: %w", err)
	case len(answer) > 0:
		return failure(answer)
	}
	return nil
}
