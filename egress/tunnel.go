package egress

import (
	"errors"
	"io"
)

// tunnel sends first to the server, and then copies both ways until both have ended.
func (l *link) tunnel(first []byte, watch *lookout) {
	client, server := l.client, l.server
	l.route.Store(&route{to: server.to, address: server.address, opaque: true})
	if _, err := server.Write(first); err != nil {
		return
	}
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		// A server that has stopped reading may still have something to say.
		if readErr, _ := l.pump(server.stream, client, watch); readErr != nil {
			l.end()
		}
	}()
	if readErr, writeErr := l.pump(client, server.stream, nil); readErr != nil || writeErr != nil {
		l.end()
	}
	<-sent
}

// pump copies one way, and passes the end on as a half-close.
func (l *link) pump(to, from *stream, watch *lookout) (readErr, writeErr error) {
	buffer := buffers.Get().(*[copyBytes]byte)
	defer buffers.Put(buffer)
	for {
		n, err := from.Read(buffer[:])
		if n > 0 {
			if v := watch.check(buffer[:n]); v != nil {
				l.cut(v)
				return nil, nil
			}
			if _, err := to.Write(buffer[:n]); err != nil {
				return nil, err
			}
		}
		if errors.Is(err, io.EOF) {
			return nil, to.CloseWrite()
		} else if err != nil {
			return err, nil
		}
	}
}
