package remote

import (
	"context"
	"encoding/binary"

	"github.com/rung/rung/guest/protocol"
)

// Memory is what the guest's kernel says is in use. Unlike the host's figure, it leaves out what has just been freed.
func (c *Client) Memory(ctx context.Context) (protocol.Memory, error) {
	var use protocol.Memory
	s, err := c.stream(ctx, protocol.ServiceMemory)
	if err != nil {
		return use, err
	}
	defer s.Abort()
	defer context.AfterFunc(ctx, s.Abort)()
	err = binary.Read(s, binary.BigEndian, &use)
	return use, err
}
