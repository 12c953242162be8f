package compat_test

import (
	"net/http"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
)

var jupyterRow = protocol{
	run:   caller.cell,
	post:  posting("/api/kernels"),
	cause: func(a answer) string { return message(a) + a.text("content.evalue") },
	own: func(c caller) func(caller) answer {
		id := c.call("POST /api/kernels", nil).text("id")
		return func(c caller) answer { return c.call("GET /api/kernels/"+id, nil) }
	},
}

// cell runs one in a new kernel, and gives its execute_reply as the body.
func (c caller) cell() answer {
	a := c.call("POST /api/kernels", nil)
	if a.status != http.StatusCreated {
		return a
	}
	kernel := "/api/kernels/" + a.text("id")
	defer c.call("DELETE "+kernel, nil)
	conn, _, err := websocket.Dial(c.Context(), c.base+kernel+"/channels?token="+c.key, nil) //nolint:bodyclose // Dial has closed it.
	must(0, err)
	defer func() { _ = conn.CloseNow() }()
	must(0, wsjson.Write(c.Context(), conn, fields{"header": fields{"msg_type": "execute_request"}, "content": fields{"code": "print(1)"}}))
	for a.text("msg_type") != "execute_reply" {
		_, a.body, err = conn.Read(c.Context())
		must(0, err)
	}
	return a
}
