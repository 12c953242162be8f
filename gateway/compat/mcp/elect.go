package mcp

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gateway/compat"
)

const (
	// metadataName is the key under which a session holds its sandbox's name.
	metadataName = "mcp"
	// firstWait doubles until it passes lastWait. By then, the node that is waited for is taken to have given up.
	firstWait, lastWait = 20 * time.Millisecond, 10 * time.Second
)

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

// elect gives a conversation's one session, and makes it if there is none.
//
// Nodes may each make one at once. A node marks its own as taken only if,
// having made it, it sees no other. Of any two, at least one sees the other. It
// gives way to one that is taken or has a lower id, and otherwise waits to see
// whether that one gives way or is taken.
func (v *visit) elect(name string) (id string, fresh bool, err error) {
	var own api.Session
	abandon := func() {
		if own.ID != "" && own.ID != id {
			// If this fails, the session ends by being idle.
			_ = v.Dispatcher.EndSession(context.WithoutCancel(v.ctx), compat.Call(v.r, own.ID))
			own = api.Session{}
		}
	}
	defer abandon()
	for wait := firstWait; ; wait *= 2 {
		found, err := v.find(name)
		if err != nil {
			return "", false, err
		}
		others := slices.DeleteFunc(found, func(s api.Session) bool { return s.ID == own.ID })
		switch i := slices.IndexFunc(others, taken); {
		case i >= 0:
			return others[i].ID, false, nil
		case len(others) == 0 && own.ID != "":
			return own.ID, true, v.take(own)
		case len(others) == 0:
			if own, err = v.open(name); err != nil {
				return "", false, err
			}
			continue
		}
		lowest := slices.MinFunc(others, func(a, b api.Session) int { return strings.Compare(a.ID, b.ID) })
		if wait > lastWait {
			return lowest.ID, false, v.take(lowest)
		}
		if lowest.ID < own.ID {
			abandon()
		}
		select {
		case <-time.After(wait):
		case <-v.ctx.Done():
			return "", false, v.ctx.Err()
		}
	}
}

// take marks a session where every node sees it. Metadata is fixed at creation,
// so the mark is an idle timeout that is a millisecond short of whole seconds.
func (v *visit) take(s api.Session) error {
	_, err := v.Dispatcher.UpdateSession(v.ctx, compat.Call(v.r, s.ID), api.Lifetimes{IdleTimeoutMS: s.IdleTimeoutMS/1000*1000 - 1})
	return err
}

func taken(s api.Session) bool { return s.IdleTimeoutMS%1000 == 999 }
