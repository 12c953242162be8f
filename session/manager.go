package session

import (
	"context"
	"errors"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

// MaxForks is the most copies that one fork makes.
const MaxForks = 100

// Manager holds one node's sessions. It is safe for concurrent use.
type Manager struct{}

// Session is a sandbox that keeps its state. Once it has ended, its methods give CodeNotFound.
type Session struct{}

// Open reads the stored sessions back, all paused.
func Open(Options) (*Manager, error) { return nil, errors.ErrUnsupported }

// Start must come once, before any other call but Home and Close.
func (m *Manager) Start(Hooks) {}

// Close pauses every running session.
func (m *Manager) Close(context.Context) error { return errors.ErrUnsupported }

// Home is the part of an id that leads to this Manager.
func (m *Manager) Home() string { return "" }

// Create starts a session.
func (m *Manager) Create(context.Context, Record, api.Lifetimes) (*Session, error) {
	return nil, errors.ErrUnsupported
}

// Get finds a session, whoever owns it.
func (m *Manager) Get(string) (*Session, bool) { return nil, false }

// List gives an owner's sessions, or all for "", oldest first.
func (m *Manager) List(string) []api.Session { return nil }

// Record describes the session as it is.
func (s *Session) Record() Record { return Record{} }

// Run runs a cell.
func (s *Session) Run(context.Context, tiers.Cell, tiers.Sink) (*Result, error) {
	return nil, errors.ErrUnsupported
}

// Interrupt cancels an interpreter's running cell, or all for "".
func (s *Session) Interrupt(string) {}

// Drop ends an interpreter.
func (s *Session) Drop(context.Context, string) error { return errors.ErrUnsupported }

// Files is the workspace.
func (s *Session) Files() tiers.Files { return nil }

// Processes runs commands.
func (s *Session) Processes() tiers.Processes { return nil }

// Pause saves the session and frees its memory.
func (s *Session) Pause(context.Context) error { return errors.ErrUnsupported }

// Resume starts a paused session ahead of its next call.
func (s *Session) Resume(context.Context) error { return errors.ErrUnsupported }

// Fork makes copies, all or none.
func (s *Session) Fork(context.Context, int) ([]api.Session, error) {
	return nil, errors.ErrUnsupported
}

// Update changes the lifetimes that are set.
func (s *Session) Update(api.Lifetimes) error { return errors.ErrUnsupported }

// UsedBy sets Record.KeyID.
func (s *Session) UsedBy(string) {}

// End stops what runs, and removes all that is stored.
func (s *Session) End() {}
