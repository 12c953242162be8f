package remote

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/rung/rung/api"
	"github.com/rung/rung/guest/protocol"
)

// frameCost is charged for each frame besides its payload, so that empty ones add up too.
const frameCost = 64

// call is one request and the frames that answer it.
type call struct {
	client *Client
	id     uint64
	frames chan protocol.Frame
	closed chan struct{}
}

func (c *Client) open() *call {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastCall++
	k := &call{client: c, id: c.lastCall, frames: make(chan protocol.Frame, 8), closed: make(chan struct{})}
	c.calls[k.id] = k
	return k
}

func (k *call) close() {
	k.client.mu.Lock()
	defer k.client.mu.Unlock()
	delete(k.client.calls, k.id)
	close(k.closed)
}

// next waits for a frame. Those that arrived before the connection was lost still count.
func (k *call) next() (protocol.Frame, error) {
	select {
	case frame := <-k.frames:
		return frame, nil
	case <-k.client.alive.Done():
	}
	select {
	case frame := <-k.frames:
		return frame, nil
	default:
		return protocol.Frame{}, context.Cause(k.client.alive)
	}
}

// ask makes a call that is answered by one frame. If ctx ends first, the connection does too.
func (c *Client) ask(ctx context.Context, kind protocol.Kind, message any) error {
	k := c.open()
	defer k.close()
	defer context.AfterFunc(ctx, func() { _ = c.lose(fmt.Errorf("its agent didn't answer: %w", ctx.Err())) })()
	c.out.JSON(k.id, kind, message)
	if err := c.out.Flush(); err != nil {
		return c.lose(err)
	}
	switch frame, err := k.next(); {
	case err != nil:
		return err
	case frame.Kind == protocol.KindDone:
		return nil
	case frame.Kind == protocol.KindFailed:
		return failure(frame.Payload)
	}
	return c.lose(errors.New("its agent answered out of turn"))
}

// failure turns the agent's complaint into an error that is short and safe to print.
func failure(payload []byte) error {
	var f protocol.Failure
	if len(payload) > protocol.MaxPayload || json.Unmarshal(payload, &f) != nil {
		return errors.New("the sandbox's agent failed, and its reason is unreadable")
	}
	text := strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, f.Message[:min(len(f.Message), 2000)])
	switch f.Code {
	case api.CodeInvalidRequest, api.CodeTierUnsuitable, api.CodeNotFound, api.CodeTooLarge, api.CodeWorkspaceFull:
		return api.Errorf(f.Code, "%s", text)
	}
	return fmt.Errorf("the sandbox's agent failed: %s", text)
}
