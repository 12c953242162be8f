package remote

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/guest/protocol"
	"github.com/rung/rung/tiers"
)

// clerk stands in for an agent's end of one exchange.
type clerk struct {
	*protocol.Parcels
	stream *Stream
}

func (c clerk) entry(e tiers.Entry) { c.Send(protocol.ParcelEntry, protocol.AppendEntry(nil, e)) }

// clerked connects to an agent that answers each request with act, and then says no more.
func clerked(t *testing.T, act func(clerk)) *Client {
	ours, theirs := net.Pipe()
	go func() {
		in, out := protocol.NewReader(theirs), protocol.NewWriter(theirs)
		var tunnel *protocol.Tunnel
		for frame, err := in.Next(); err == nil; frame, err = in.Next() {
			id, ok := protocol.TunnelOf(frame)
			if !ok {
				out.Bytes(frame.Call, protocol.KindDone, nil)
				_ = out.Flush()
				continue
			} else if tunnel == nil {
				tunnel = protocol.NewTunnel(out, protocol.TunnelOptions{ID: id, MaxServed: 9, Serve: func(_ protocol.Service, s *Stream) {
					c := clerk{protocol.NewParcels(s), s}
					act(c)
					_ = c.Flush()
					<-s.Done()
				}})
				defer tunnel.Close(io.ErrClosedPipe)
			}
			_ = tunnel.Take(frame)
		}
	}()
	c, err := Connect(t.Context(), ours, Image{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}

func TestAnAgentThatLiesAboutFilesLosesItsSandbox(t *testing.T) {
	type ask = func(context.Context, *Client) error
	list := func(ctx context.Context, c *Client) error { _, err := c.Files().List(ctx, "a", 1); return err }
	survey := func(ctx context.Context, c *Client) error { _, _, err := (files{c}).Survey(ctx); return err }
	follow := func(ctx context.Context, c *Client) error {
		_, err := c.Processes().Follow(ctx, 2, tiers.NewCollector(9))
		return err
	}
	pack := func(ctx context.Context, c *Client) error {
		return files{c}.Pack(ctx, []string{"a"}, func(tiers.Entry, io.Reader) error { return nil })
	}
	write := func(ctx context.Context, c *Client) error {
		_, err := c.Files().Write(ctx, "a", strings.NewReader(strings.Repeat("x", 1<<20)), -1)
		return err
	}
	read := func(ctx context.Context, c *Client) error {
		file, _, err := c.Files().Open(ctx, "a")
		if err == nil {
			defer file.Close()
			_, err = io.Copy(io.Discard, file)
		}
		return err
	}
	file := func(path string, size int64) tiers.Entry {
		return tiers.Entry{Path: path, Type: api.TypeFile, Size: size}
	}
	// gives is an answer that is whole, so that only what it holds can be at fault.
	gives := func(content string, entries ...tiers.Entry) func(clerk) {
		return func(c clerk) {
			for _, e := range entries {
				if c.entry(e); content != "" {
					_ = c.SendContent(strings.NewReader(content), -1)
				}
			}
			c.Send(protocol.ParcelEnd, nil)
		}
	}
	for name, c := range map[string]struct {
		ask ask
		act func(clerk)
	}{
		"silence":               {list, func(clerk) {}},
		"a path that climbs":    {list, gives("", file("..", 0))},
		"an absolute path":      {survey, gives("", file("/etc", 0))},
		"a path too deep":       {list, gives("", file("b/c", 0))},
		"a path too long":       {list, gives("", file(strings.Repeat("b", 5000), 0))},
		"an unknown type":       {list, gives("", tiers.Entry{Path: "b", Type: "door"})},
		"a negative size":       {list, gives("", file("b", -1))},
		"a path twice":          {survey, gives("", file("b", 0), file("b", 0))},
		"a file inside a link":  {survey, gives("", tiers.Entry{Path: "b", Type: api.TypeLink, Target: "/"}, file("b/c", 0))},
		"a file too short":      {read, gives("x", file("", 2))},
		"a file too long":       {read, gives("xyz", file("", 2))},
		"a file not asked for":  {pack, gives("x", file("b", 1))},
		"a file twice":          {pack, gives("x", file("a", 1), file("a", 1))},
		"an upload left unread": {write, gives("")},
		"no exit code":          {follow, gives("")},
		"a huge parcel":         {follow, func(c clerk) { _, _ = c.stream.Write([]byte{byte(protocol.ParcelData), 255, 255, 255, 255}) }},
		"an endless listing": {list, func(c clerk) {
			for c.Err() == nil {
				c.entry(file("b", 0))
			}
		}},
		"a giant": {read, func(c clerk) {
			for c.entry(file("", 1<<50)); c.Err() == nil; {
				c.Send(protocol.ParcelData, make([]byte, 1<<16))
			}
		}},
		"a trickle": {read, func(c clerk) {
			for c.entry(file("", 1<<20)); c.Flush() == nil; c.Send(protocol.ParcelData, []byte{0}) {
				select {
				case <-time.After(time.Second):
				case <-c.stream.Done():
				}
			}
		}},
	} {
		synctest.Test(t, func(t *testing.T) {
			if err := c.ask(t.Context(), clerked(t, c.act)); !errors.Is(err, ErrLost) {
				t.Errorf("%s: got %v", name, err)
			}
		})
	}
}

func TestASlowCallerOrAQuietCommandIsNoFaultOfTheAgents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		file, _, err := clerked(t, func(c clerk) {
			c.entry(tiers.Entry{Type: api.TypeFile, Size: 1 << 20})
			_ = c.SendContent(strings.NewReader(strings.Repeat("x", 1<<20)), 1<<20)
		}).Files().Open(t.Context(), "a")
		for ; err == nil; time.Sleep(time.Hour) {
			_, err = io.CopyN(io.Discard, file, 1<<16)
		}
		if !errors.Is(err, io.EOF) {
			t.Errorf("a slow download gave %v", err)
		}
		file.Close()
		code, err := clerked(t, func(c clerk) {
			time.Sleep(time.Hour)
			c.Send(protocol.ParcelEnd, []byte{7})
		}).Processes().Follow(t.Context(), 2, tiers.NewCollector(9))
		if code != 7 || err != nil {
			t.Errorf("a quiet command gave %d, %v", code, err)
		}
	})
}

func TestAFileThatShrinksIsNoShortDownload(t *testing.T) {
	file, _, err := clerked(t, func(c clerk) {
		c.entry(tiers.Entry{Type: api.TypeFile, Size: 2})
		_ = c.SendContent(strings.NewReader("x"), 2)
	}).Files().Open(t.Context(), "a")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if _, err := io.ReadAll(file); api.CodeOf(err) != api.CodeInvalidRequest || !strings.Contains(err.Error(), "cut short") {
		t.Errorf("got %v", err)
	}
}
