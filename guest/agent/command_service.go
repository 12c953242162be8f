package agent

import "github.com/rung/rung/guest/protocol"

func (a *agent) serveProcess(conn *protocol.Stream) { conn.Abort() }
