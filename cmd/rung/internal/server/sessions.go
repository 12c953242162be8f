package server

import (
	"context"

	"github.com/rung/rung/session"
	"github.com/rung/rung/tiers"
)

// openSessions has undo pause them. That comes after the drain, however it went, and before the rungs, the meter and the audit trail close.
// A stateless node has none, and the dispatcher then keeps no files either.
func (n *Node) openSessions(rungs []tiers.Tier, undo *undo) (*session.Manager, error) {
	if n.Settings.Stateless {
		return nil, nil
	}
	o := n.Settings.Sessions.Options()
	o.Dir, o.Node, o.Tiers, o.Log = n.Settings.DataDir.SessionsPath(), n.Settings.Node, rungs, n.Log
	sessions, err := session.Open(o)
	if err != nil {
		return nil, err
	}
	undo.add(func() error {
		ctx, cancel := context.WithTimeout(context.Background(), n.Settings.SaveTimeout)
		defer cancel()
		return sessions.Close(ctx)
	})
	return sessions, nil
}
