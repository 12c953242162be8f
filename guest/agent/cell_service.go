package agent

import "github.com/rung/rung/guest/protocol"

func (a *agent) serveCell(conn *protocol.Stream) { conn.Abort() }
