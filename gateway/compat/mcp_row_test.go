package compat_test

import (
	"bytes"
	"encoding/json"
	"net/http"
)

var mcpRow = protocol{
	run:  func(c caller) answer { return c.runCode("") },
	post: posting(""),
	cause: func(a answer) string {
		if a.field("result.isError") == true {
			return string(must(json.Marshal(a.field("result.content"))))
		}
		return a.text("error.message")
	},
	own: func(c caller) func(caller) answer {
		id := c.rpc("", "initialize", fields{"protocolVersion": "2025-06-18"}).header.Get("Mcp-Session-Id")
		return func(c caller) answer { return c.runCode(id) }
	},
}

func (c caller) runCode(session string) answer {
	return c.rpc(session, "tools/call", fields{"name": "run_code", "arguments": fields{"code": "print(1)"}})
}

// rpc gives the JSON-RPC answer as the body, be it sent as an event.
func (c caller) rpc(session, method string, params fields) answer {
	a := c.call("POST ", fields{"jsonrpc": "2.0", "id": 1, "method": method, "params": params},
		"Accept: application/json, text/event-stream", "Mcp-Session-Id: "+session)
	if a.status == http.StatusOK {
		_, a.body, _ = bytes.Cut(a.body, []byte("data: "))
	}
	return a
}
