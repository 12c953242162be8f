package agent

import (
	"bytes"
	"fmt"
	"sync"
	"time"

	"github.com/rung/rung/guest/protocol"
)

const (
	// maxBacklog bounds the output that one command keeps.
	maxBacklog = 1 << 20
	// pieceCost is charged for each piece besides its bytes, so that tiny ones add up too.
	pieceCost = 64
)

// backlog holds a command's output for its followers. The slowest of
// them holds the command up. With none, the oldest output is dropped.
type backlog struct {
	mu      sync.Mutex
	changed sync.Cond
	// Pieces are numbered. first is the number of pieces[0], and nobody has had those from unsent on.
	pieces        []piece
	first, unsent int
	size, dropped int
	// followers point to the number of the piece that each is to have next.
	followers map[*int]bool
	// awaited stands for a first follower that is on its way.
	awaited, ended bool
}

type piece struct {
	kind protocol.Parcel
	data []byte
}

func newBacklog() *backlog {
	b := &backlog{followers: map[*int]bool{}}
	b.changed.L = &b.mu
	return b
}

// await must come before any output.
func (b *backlog) await(patience time.Duration) {
	b.awaited = true
	time.AfterFunc(patience, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.awaited = false
		b.changed.Broadcast()
	})
}

func (b *backlog) add(kind protocol.Parcel, data []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.size+len(data)+pieceCost > maxBacklog {
		if len(b.followers) > 0 || b.awaited {
			b.changed.Wait()
			continue
		}
		b.dropped += len(b.pieces[0].data)
		b.unsent++
		b.trimLocked()
	}
	b.pieces, b.size = append(b.pieces, piece{kind, bytes.Clone(data)}), b.size+len(data)+pieceCost
	b.changed.Broadcast()
}

// trimLocked forgets the pieces that nobody waits for.
func (b *backlog) trimLocked() {
	wanted := b.unsent
	for next := range b.followers {
		wanted = min(wanted, *next)
	}
	for ; b.first < wanted; b.first++ {
		b.size -= len(b.pieces[0].data) + pieceCost
		b.pieces[0], b.pieces = piece{}, b.pieces[1:]
	}
	b.changed.Broadcast()
}

func (b *backlog) end() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.ended = true
	b.changed.Broadcast()
}

func (b *backlog) bytes() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.size
}

// follow sends the output up to its end, or until send fails or gone is closed, which it must be some time.
func (b *backlog) follow(gone <-chan struct{}, send func(piece) error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	next, left := b.unsent, false
	b.followers[&next], b.awaited = true, false
	defer b.trimLocked()
	defer delete(b.followers, &next)
	go func() {
		<-gone
		b.mu.Lock()
		defer b.mu.Unlock()
		left = true
		b.changed.Broadcast()
	}()
	sendUnlocked := func(p piece) error {
		b.mu.Unlock()
		defer b.mu.Lock()
		return send(p)
	}
	if dropped := b.dropped; dropped > 0 {
		b.dropped = 0
		if err := sendUnlocked(piece{protocol.ParcelStderr, fmt.Appendf(nil, "rung: %d bytes of output were dropped while nobody was following\n", dropped)}); err != nil {
			return err
		}
	}
	for !left {
		switch {
		case next < b.first+len(b.pieces):
			if err := sendUnlocked(b.pieces[next-b.first]); err != nil {
				return err
			}
			next++
			b.unsent = max(b.unsent, next)
			b.trimLocked()
		case b.ended:
			return nil
		default:
			b.changed.Wait()
		}
	}
	return protocol.ErrAborted
}
