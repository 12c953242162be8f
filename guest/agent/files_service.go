package agent

import "github.com/rung/rung/guest/protocol"

func (a *agent) serveFiles(conn *protocol.Stream) { conn.Abort() }
