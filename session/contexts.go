package session

import (
	"slices"

	"github.com/rung/rung/api"
)

// maxContexts bounds those that a session remembers by name.
const maxContexts = 128

// Contexts gives those that were added and not removed, oldest first.
func (s *Session) Contexts() []api.Context {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.data.Contexts)
}

// AddContext remembers one, in place of any other of its name. It starts nothing.
func (s *Session) AddContext(c api.Context) error {
	return s.changeContexts(c.Name, c)
}

// RemoveContext forgets one, if it is known. Its interpreter is Drop's to end.
func (s *Session) RemoveContext(name string) error { return s.changeContexts(name) }

// changeContexts makes a new list, as forks share the old one.
func (s *Session) changeContexts(without string, with ...api.Context) error {
	s.mu.Lock()
	list := slices.DeleteFunc(slices.Clone(s.data.Contexts), func(c api.Context) bool { return c.Name == without })
	list = append(list, with...)
	err := s.refusalLocked()
	if err == nil && len(list) > maxContexts {
		err = api.Errorf(api.CodeInvalidRequest, "context: the session has %d already; remove some", maxContexts)
	}
	if err == nil {
		s.data.Contexts = list
	}
	s.mu.Unlock()
	if err != nil {
		return err
	}
	return diskFault(s.store())
}
