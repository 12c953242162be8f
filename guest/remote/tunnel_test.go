package remote

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/rung/rung/guest/protocol"
	"github.com/rung/rung/tiers"
)

// rogue is an agent that has accepted Wire, and reads nothing after that.
type rogue struct {
	out    *protocol.Writer
	conn   net.Conn
	tunnel uint64
}

func (r rogue) send(stream uint64, kind protocol.Kind, payload ...byte) error {
	r.out.Frame(protocol.Frame{Call: r.tunnel | stream, Kind: kind, Payload: payload})
	if stream > 100 && stream%1024 != 0 { // Floods go in batches.
		return nil
	}
	return r.out.Flush()
}

func wireRogue(t *testing.T, serve func(net.Conn)) (*Client, rogue) {
	ours, theirs := net.Pipe()
	r := rogue{out: protocol.NewWriter(theirs), conn: theirs}
	go func() {
		in := protocol.NewReader(theirs)
		for frame, err := in.Next(); err == nil; frame, err = in.Next() {
			switch frame.Kind {
			case protocol.KindHello:
				r.out.Bytes(frame.Call, protocol.KindDone, nil)
				_ = r.out.Flush()
			case protocol.KindEnd:
				r.tunnel = frame.Call >> 32 << 32
				_ = r.send(frame.Call-r.tunnel, protocol.KindClose)
				return
			}
		}
	}()
	c, err := Connect(t.Context(), ours, Image{})
	if err == nil {
		t.Cleanup(func() { c.Close() })
		err = c.Wire(t.Context(), tiers.Wiring{Serve: serve})
	}
	if err != nil {
		t.Fatal(err)
	}
	return c, r
}

func TestAnAgentCannotMakeTheHostHoldMore(t *testing.T) {
	open := func(r rogue, id uint64) error { return r.send(id, protocol.KindOpen, byte(protocol.ServiceProxy)) }
	for name, step := range map[string]func(r rogue, i uint64) error{
		"endless streams": func(r rogue, i uint64) error { return open(r, 4+2*i) },
		"streams that it drops while they are served": func(r rogue, i uint64) error {
			return errors.Join(open(r, 4+2*i), r.send(4+2*i, protocol.KindAbort))
		},
		"data past the window": func(r rogue, _ uint64) error { return r.send(2, protocol.KindData, make([]byte, 1000)...) },
		"a stream twice":       func(r rogue, _ uint64) error { return open(r, 2) },
		"the host's own ids":   func(r rogue, _ uint64) error { return open(r, 99) },
		"a short credit":       func(r rogue, _ uint64) error { return r.send(2, protocol.KindCredit, 1) },
		"another tunnel": func(r rogue, _ uint64) error {
			r.tunnel ^= 1 << 32
			return r.send(2, protocol.KindData, make([]byte, 30000)...)
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			var served atomic.Int64
			c, r := wireRogue(t, func(net.Conn) { served.Add(1); <-t.Context().Done() })
			err := open(r, 2)
			for i := uint64(0); err == nil && i < 1<<19; i++ {
				err = step(r, i)
			}
			synctest.Wait()
			if _, err := c.stream(t.Context(), protocol.ServiceFiles); !errors.Is(err, ErrLost) || served.Load() > maxServed {
				t.Errorf("%s: %d were served, and a new stream gave %v", name, served.Load(), err)
			}
		})
	}
}

func TestAnAgentThatDoesNotReadHoldsUpNoCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, r := wireRogue(t, nil)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		go func() {
			for r.send(5, protocol.KindCredit, 255, 255, 255, 255) == nil && ctx.Err() == nil {
				time.Sleep(time.Second)
			}
		}()
		layer := strings.NewReader(strings.Repeat("x", 8<<20))
		if err := c.Mount(ctx, tiers.Layer{Tar: iotest.HalfReader(layer)}); !errors.Is(err, context.DeadlineExceeded) || layer.Len() < 7<<20 {
			t.Errorf("got %v, with %d bytes left", err, layer.Len())
		}
		time.Sleep(time.Minute)
	})
}

func TestALostChannelIsNoCleanEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, r := wireRogue(t, nil)
		s, err := c.stream(t.Context(), protocol.ServiceFiles)
		if err != nil {
			t.Fatal(err)
		}
		_ = r.send(5, protocol.KindData, 'a')
		r.conn.Close()
		var got strings.Builder
		if _, err := io.Copy(&got, s); got.String() != "a" || !errors.Is(err, ErrLost) || errors.Is(err, io.EOF) {
			t.Errorf("got %q, %v", &got, err)
		}
	})
}
