package mcp

import (
	"context"
	"sync"
)

// maxRemembered bounds a node's memory of sandboxes. One that is forgotten is looked up again.
const maxRemembered = 4096

// sandboxKey is a sandbox's name among its tenant's.
type sandboxKey struct{ owner, name string }

// sandboxes spares a node from asking all the others at each call, and lets its calls take turns to look.
type sandboxes struct {
	mu       sync.Mutex
	sessions map[sandboxKey]string
	// turns holds a channel for each sandbox that is being looked for, closed when that is over.
	turns map[sandboxKey]chan struct{}
}

// take waits for the turn to look for a sandbox, and gives the id that is remembered, or "".
// release ends the turn, and remembers an id in its place.
func (s *sandboxes) take(ctx context.Context, key sandboxKey) (id string, release func(id string), err error) {
	for {
		s.mu.Lock()
		turn, taken := s.turns[key]
		if !taken {
			break
		}
		s.mu.Unlock()
		select {
		case <-turn:
		case <-ctx.Done():
			return "", nil, ctx.Err()
		}
	}
	defer s.mu.Unlock()
	if s.turns == nil {
		s.turns, s.sessions = map[sandboxKey]chan struct{}{}, map[sandboxKey]string{}
	}
	s.turns[key] = make(chan struct{})
	return s.sessions[key], func(id string) { s.release(key, id) }, nil
}

func (s *sandboxes) release(key sandboxKey, id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.turns[key])
	delete(s.turns, key)
	delete(s.sessions, key)
	if id == "" {
		return
	}
	for other := range s.sessions {
		if len(s.sessions) < maxRemembered {
			break
		}
		delete(s.sessions, other)
	}
	s.sessions[key] = id
}
