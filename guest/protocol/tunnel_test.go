package protocol

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

var errGone = errors.New("the connection has ended")

// tunnelOn runs one end of a tunnel until conn or the test ends.
func tunnelOn(t testing.TB, conn net.Conn, options TunnelOptions) *Tunnel {
	tunnel := NewTunnel(NewWriter(conn), options)
	t.Cleanup(func() { conn.Close() })
	go func() {
		defer tunnel.Close(errGone)
		for in := NewReader(conn); ; {
			frame, err := in.Next()
			if err != nil {
				return
			} else if err := tunnel.Take(frame); err != nil {
				t.Errorf("an honest peer was refused: %v", err)
			}
		}
	}()
	return tunnel
}

// pairs gives a way to open streams, with both of their ends, and the connection that carries them.
func pairs(t testing.TB) (open func() (near, far *Stream), conn net.Conn) {
	ours, theirs := net.Pipe()
	accepted, ended := make(chan *Stream), make(chan struct{})
	t.Cleanup(func() { close(ended) })
	tunnelOn(t, theirs, TunnelOptions{MaxServed: 100, Serve: func(_ Service, s *Stream) { accepted <- s; <-ended }})
	host := tunnelOn(t, ours, TunnelOptions{Host: true})
	return func() (near, far *Stream) {
		near, err := host.Open(ServiceFiles)
		if err != nil {
			t.Fatal(err)
		}
		return near, <-accepted
	}, ours
}

func noise(seed byte, size int) []byte {
	p := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(p)
	return p
}

func TestStreamsCarryTheirOwnBytesBothWays(t *testing.T) {
	open, _ := pairs(t)
	var all sync.WaitGroup
	for i := range 24 { // Together they want more than the tunnel's streams may grow by.
		near, far := open()
		want := noise(byte(i), i*i*i*499)
		all.Go(func() {
			_, _ = io.Copy(far, far)
			far.Close()
		})
		all.Go(func() {
			_, _ = near.Write(want)
			_ = near.CloseWrite()
		})
		all.Go(func() {
			defer near.Close()
			if got, err := io.ReadAll(near); err != nil || !bytes.Equal(got, want) {
				t.Errorf("%d bytes came back as %d, %v", len(want), len(got), err)
			}
		})
	}
	all.Wait()
	near, _ := open()
	near.tunnel.mu.Lock()
	defer near.tunnel.mu.Unlock()
	if len(near.tunnel.streams) != 1 || near.tunnel.grown != 0 {
		t.Errorf("closed streams left %d entries and %d bytes of window", len(near.tunnel.streams)-1, near.tunnel.grown)
	}
}

func TestTheReaderGetsWhatArrivedAndThenHowItEnded(t *testing.T) {
	for name, c := range map[string]struct {
		end         func(*Stream, net.Conn)
		read, write error
	}{
		"half closed":      {func(s *Stream, _ net.Conn) { _ = s.CloseWrite() }, nil, nil},
		"closed":           {func(s *Stream, _ net.Conn) { s.Close(); s.Abort() }, nil, ErrUnread},
		"aborted":          {func(s *Stream, _ net.Conn) { s.Abort(); s.Close() }, ErrAborted, ErrAborted},
		"aborted too late": {func(s *Stream, _ net.Conn) { _ = s.CloseWrite(); s.Abort() }, nil, ErrAborted},
		"made quiet":       {func(s *Stream, _ net.Conn) { s.tunnel.Quiet() }, ErrAborted, ErrAborted},
		"cut":              {func(_ *Stream, conn net.Conn) { conn.Close() }, errGone, errGone},
	} {
		synctest.Test(t, func(t *testing.T) {
			open, conn := pairs(t)
			near, far := open()
			_, _ = io.WriteString(near, "part")
			synctest.Wait()
			c.end(near, conn)
			synctest.Wait()
			got, err := io.ReadAll(far)
			if _, unsent := far.Write([]byte{0}); string(got) != "part" || !errors.Is(err, c.read) || !errors.Is(unsent, c.write) {
				t.Errorf("%s: read %q, %v; a write gave %v", name, got, err, unsent)
			}
			if c.write != nil {
				<-far.Done()
			}
		})
	}
}

func TestASlowReaderHoldsUpOnlyItsOwnStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		open, _ := pairs(t)
		near, far := open()
		want, sent := noise(1, 3*fullWindow), false
		go func() {
			_, err := near.Write(want)
			sent = err == nil
			near.Close()
		}()
		time.Sleep(30 * 24 * time.Hour)
		other, otherFar := open()
		_, _ = io.WriteString(other, "past")
		other.Close()
		if got, err := io.ReadAll(otherFar); string(got) != "past" || err != nil || sent {
			t.Errorf("got %q, %v; the unread stream was sent: %v", got, err, sent)
		}
		if got, err := io.ReadAll(far); err != nil || !bytes.Equal(got, want) {
			t.Errorf("a month later, got %d bytes, %v", len(got), err)
		}
	})
}

func TestDeadlinesEndAWaitAndCanBeLifted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		open, _ := pairs(t)
		near, far := open()
		_ = near.SetDeadline(time.Now().Add(time.Minute))
		if n, err := near.Write(make([]byte, 2*firstWindow)); n != firstWindow || !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("wrote %d, %v", n, err)
		}
		if _, err := near.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("a read gave %v", err)
		}
		_ = near.SetDeadline(time.Time{})
		time.AfterFunc(time.Hour, func() { _, _ = far.Write([]byte{1}) })
		if n, err := near.Read(make([]byte, 1)); n != 1 || err != nil {
			t.Errorf("read %d, %v", n, err)
		}
	})
}

func BenchmarkStream(b *testing.B) {
	open, _ := pairs(b)
	near, far := open()
	go func() { _, _ = io.Copy(io.Discard, far) }()
	random := noise(1, 4<<20)
	b.SetBytes(int64(len(random)))
	b.ReportAllocs()
	for b.Loop() {
		if _, err := near.Write(random); err != nil {
			b.Fatal(err)
		}
	}
}
