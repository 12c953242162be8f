package agent

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"runtime"
	"time"

	"github.com/rung/rung/guest/protocol"
)

// serveCell answers one request about the sandbox's interpreters.
func (a *agent) serveCell(conn *protocol.Stream) {
	in, release := protocol.BorrowReader(conn)
	out := protocol.NewWriter(conn)
	var request protocol.Cell
	_, message, err := nextMessage(in)
	if err == nil {
		err = json.Unmarshal(message, &request)
	}
	switch {
	case err != nil:
	case request.Op == protocol.OpRun:
		c := &cell{agent: a, out: out, request: request, cancel: make(chan struct{}), done: make(chan report, 1)}
		c.serve(conn, in, release)
		return
	case request.Op == protocol.OpKeep:
		err = a.keep(request.Limits)
	case request.Op == protocol.OpDrop:
		a.drop(request.Interpreter)
	case request.Op == protocol.OpRelieve:
		a.relieve()
	default:
		err = fmt.Errorf("it doesn't know the request %q", request.Op)
	}
	if release(); err != nil {
		fail(out, 0, err)
		return
	}
	out.Bytes(0, protocol.KindDone, nil)
	_ = out.Flush() // A host that has gone needs no answer.
}

// serve takes a cell from its first frame to its last.
func (c *cell) serve(conn *protocol.Stream, in *protocol.Reader, release func()) {
	s, err := c.seatOf(c.request.Interpreter)
	// The host's time is stale by now, and a session's clock mustn't go back.
	if err == nil && c.request.UnixNano > time.Now().UnixNano() {
		err = c.setClock(c.request.UnixNano)
	}
	if err == nil {
		s.turn <- struct{}{}
		defer func() { <-s.turn }()
		err = c.receive(in)
	}
	if err != nil {
		release()
		fail(c.out, 0, err)
		return
	}
	go func() {
		_, _ = in.Next() // Only KindCancel can follow, and a cut stream means the same.
		release()
		close(c.cancel)
	}()
	it, err := c.run(s)
	if err != nil {
		fail(c.out, 0, err)
		return
	}
	select {
	case <-conn.Done(): // The next cell reports the files and the loss.
	default:
		c.answer(s)
	}
	conn.Close()
	if it != nil {
		runtime.Gosched() // The answer goes out first.
		it.elders = pids()
	}
}

func (c *cell) answer(s *seat) {
	c.exit.Changed = c.workspace.harvestCell(c.out, 0)
	c.kept.mu.Lock()
	c.exit.StateLost = s.lost
	c.kept.mu.Unlock()
	c.exit.Dropped = c.dropped
	c.out.JSON(0, protocol.KindDone, c.exit)
	if c.out.Flush() == nil {
		c.kept.mu.Lock()
		defer c.kept.mu.Unlock()
		s.lost = false
	}
}

// receive reads the program, and puts its files in the workspace as they come.
func (c *cell) receive(in *protocol.Reader) error {
	for {
		kind, message, err := nextMessage(in)
		switch {
		case err != nil || kind == protocol.KindStart:
			return err
		case kind == protocol.KindCode:
			c.code = message
			// Stdin comes next, and may be longer than a message that is read whole.
			var stdin bytes.Buffer
			_, err = stdin.ReadFrom(&content{in: in, more: true})
			c.stdin = stdin.Bytes()
		case kind == protocol.KindFile:
			err = decoded(message, func(file protocol.File) error {
				body := &content{in: in, more: true}
				if err := c.workspace.put(file, body); err != nil {
					return err
				}
				_, err := io.Copy(io.Discard, body)
				return err
			})
		}
		if err != nil {
			return err
		}
	}
}

func nextMessage(in *protocol.Reader) (protocol.Kind, []byte, error) {
	var parts protocol.Joiner
	for {
		frame, err := in.Next()
		if err != nil {
			return 0, nil, err
		}
		if message, whole, err := parts.Add(frame); whole || err != nil {
			return frame.Kind, message, err
		}
	}
}

// content reads one message of any length.
type content struct {
	in     *protocol.Reader
	unread []byte
	more   bool
}

func (c *content) Read(p []byte) (int, error) {
	for len(c.unread) == 0 {
		if !c.more {
			return 0, io.EOF
		}
		frame, err := c.in.Next()
		if err != nil {
			return 0, protocol.ErrAborted
		}
		c.unread, c.more = frame.Payload, frame.More
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}
