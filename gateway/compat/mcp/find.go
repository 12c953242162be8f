package mcp

import (
	"slices"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gateway/compat"
)

// metadataName is the key under which a session holds its sandbox's name.
const metadataName = "mcp"

// find asks every node for the sessions of that name. The one that was used last comes first.
func (v *visit) find(name string) ([]api.Session, error) {
	list, err := v.Dispatcher.Sessions(v.ctx, compat.Call(v.r, ""))
	if err != nil {
		return nil, err
	}
	found := slices.DeleteFunc(list.Sessions, func(s api.Session) bool { return s.Metadata[metadataName] != name })
	if len(found) == 0 && len(list.Unreachable) > 0 {
		return nil, api.Errorf(api.CodeSessionUnavailable, "node %s, which may hold the sandbox, doesn't answer; try again shortly", list.Unreachable[0])
	}
	slices.SortFunc(found, func(a, b api.Session) int { return b.LastUsedAt.Compare(a.LastUsedAt) })
	return found, nil
}

// findOrOpen gives a conversation's one session, and makes it if there is none.
// Its first calls may come by several nodes at once.
func (v *visit) findOrOpen(name string) (id string, fresh bool, err error) {
	unlock, err := v.Dispatcher.Lock(v.ctx, compat.Caller(v.r), "mcp "+name)
	if err != nil {
		return "", false, err
	}
	defer unlock()
	switch found, err := v.find(name); {
	case err != nil:
		return "", false, err
	case len(found) > 0:
		return found[0].ID, false, nil
	}
	made, err := v.open(name)
	return made.ID, err == nil, err
}
