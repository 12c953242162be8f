package agent

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rung/rung/guest/protocol"
)

const (
	// maxTail bounds what is kept, for each stream, of the output between two cells.
	maxTail = 64 << 10
	// maxPipe is the most that a program can make a pipe hold.
	maxPipe = 1 << 20
)

// feed reads an interpreter's output for as long as anything can write it.
type feed struct {
	// mu is held from a read until its bytes are passed on, so that drain leaves nothing on the way.
	mu sync.Mutex
	// to is nil between cells.
	to     *cell
	taps   [2]tap
	reads  int
	buffer [protocol.MaxPayload]byte
}

type tap struct {
	from *outlet
	kind protocol.Kind
	// tail is the last of the missed bytes that came between cells.
	tail   []byte
	missed int64
}

func newFeed(p *process) *feed {
	f := &feed{taps: [2]tap{{from: p.stdout, kind: protocol.KindStdout}, {from: p.stderr, kind: protocol.KindStderr}}}
	go f.pump(&f.taps[0])
	go f.pump(&f.taps[1])
	return f
}

func (f *feed) pump(t *tap) {
	defer t.from.Close()
	var n int
	var rest bool
	read := func(fd uintptr) bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		var err error
		n, err = f.passLocked(t, fd)
		if n > 0 {
			f.reads++
		}
		// Resting joins a chatty program's words, and keeps a flood that no one hears from taking all the CPU.
		rest = f.to == nil || n < shortRead && f.reads > promptReads
		return !errors.Is(err, unix.EAGAIN)
	}
	for t.from.raw.Read(read) == nil && n > 0 {
		if rest {
			time.Sleep(pauseTime)
		}
	}
}

// passLocked reads once, without waiting for the program.
func (f *feed) passLocked(t *tap, fd uintptr) (int, error) {
	n, err := t.from.streak.read(fd, f.buffer[:])
	switch {
	case n <= 0:
	case f.to != nil:
		f.to.send(t.kind, f.buffer[:n])
	default:
		t.missed += int64(n)
		if t.tail = append(t.tail, f.buffer[:n]...); len(t.tail) > 2*maxTail {
			t.tail = append(t.tail[:0], t.tail[len(t.tail)-maxTail:]...)
		}
	}
	return n, err
}

// drainLocked passes on all that has been written so far, however fast more follows.
func (f *feed) drainLocked() {
	for i := range f.taps {
		t := &f.taps[i]
		_ = t.from.raw.Control(func(fd uintptr) {
			for range maxPipe / len(f.buffer) {
				if n, _ := f.passLocked(t, fd); n < len(f.buffer) {
					return
				}
			}
		})
	}
}

// attach sends a cell the last of what came before it, and from then on all that comes.
func (f *feed) attach(c *cell) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.to, f.reads = c, 0
	for i := range f.taps {
		t := &f.taps[i]
		// The cell's own output must still have room.
		keep := min(int64(len(t.tail)), maxTail, c.request.Limits.OutputBytes/2)
		if t.missed > keep {
			c.send(t.kind, fmt.Appendf(nil, "[… %d bytes left out …]\n", t.missed-keep))
		}
		if keep > 0 {
			c.send(t.kind, t.tail[len(t.tail)-int(keep):])
		}
		t.tail, t.missed = nil, 0
	}
}

func (f *feed) detach() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.drainLocked()
	f.to = nil
}

// with calls use with the running cell, if there is one.
func (f *feed) with(use func(*cell)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.to != nil {
		use(f.to)
	}
}
