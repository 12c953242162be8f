package jupyter

import (
	"context"
	"crypto/rand"
	"net/http"
	"strings"
	"time"

	"github.com/coder/websocket"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gateway/compat"
)

const (
	protocolVersion = "5.3"
	// maxRequestBytes holds the most code that a run takes, even if all of it is escaped.
	maxRequestBytes = 7 << 20
	// maxHeaderBytes bounds a request's header, which every answer repeats.
	maxHeaderBytes = 4 << 10
	// maxWaiting is how many requests may wait behind the one that is running.
	maxWaiting = 8
	// writeTimeout is how long a client may leave a message unread.
	writeTimeout = time.Minute
)

// lenient takes half of a surrogate pair, which Python writes, as U+FFFD.
var lenient = jsontext.AllowInvalidUTF8(true)

// request is a client's message.
type request struct {
	Header  jsontext.Value `json:"header"`
	Content struct {
		Code   string `json:"code"`
		Silent bool   `json:"silent"`
	} `json:"content"`

	kind string
	// release gives its room back to the server's budget.
	release func()
}

// channel is one WebSocket to a kernel.
type channel struct {
	*adapter
	r    *http.Request
	conn *websocket.Conn
	// ctx ends when the client leaves, which interrupts its cell.
	ctx   context.Context
	leave context.CancelFunc
	// session is nil if the kernel has none.
	session    *api.Session
	id         string
	executions int
}

func (a *adapter) connect(w http.ResponseWriter, r *http.Request, id string) error {
	if !strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
		return compat.Invalid("Upgrade", "must be websocket; have any proxy pass that header on, and Connection")
	}
	session, err := a.sessionOf(r, id)
	// A handshake's refusal shows no cause. The cell is refused as well, and that does.
	if code := api.CodeOf(err); code == api.CodeRateLimited || code == api.CodeSessionUnavailable {
		session, err = &api.Session{ID: id}, nil
	}
	if err != nil {
		return err
	}
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return nil //nolint:nilerr // Accept has answered.
	}
	conn.SetReadLimit(maxRequestBytes)
	c := &channel{adapter: a, r: r, conn: conn, session: session, id: rand.Text()}
	ctx, release := compat.Caller(r).Bind(r.Context())
	defer release()
	c.ctx, c.leave = context.WithCancel(ctx)
	defer c.leave()

	requests := make(chan *request, maxWaiting)
	go c.listen(requests)
	_ = conn.Close(websocket.StatusGoingAway, c.serve(requests))
	c.leave()
	for unanswered := range requests {
		unanswered.release()
	}
	return nil
}

// listen reads on while a cell runs: that answers pings, and notices a client that leaves.
func (c *channel) listen(requests chan<- *request) {
	defer close(requests)
	defer c.leave()
	for {
		req := c.receive()
		if req == nil {
			return
		}
		select {
		case requests <- req:
		default:
			req.release()
			_ = c.conn.Close(websocket.StatusPolicyViolation, "too many requests are waiting; wait for the status idle before sending more")
			return
		}
	}
}

// receive gives the next request, or nil if the connection is over.
func (c *channel) receive() *request {
	_, message, err := c.conn.Reader(c.ctx)
	if err != nil {
		return nil
	}
	data, release, err := c.Hold(compat.Caller(c.r), message)
	if err != nil {
		if api.CodeOf(err) == api.CodeOverloaded {
			_ = c.conn.Close(websocket.StatusTryAgainLater, "the server holds all the large requests that it has room for; try again shortly")
		}
		return nil
	}
	var header struct {
		Type string `json:"msg_type"`
	}
	req := &request{release: release}
	if json.Unmarshal(data, req, lenient) != nil || len(req.Header) > maxHeaderBytes || json.Unmarshal(req.Header, &header, lenient) != nil || header.Type == "" {
		release()
		_ = c.conn.Close(websocket.StatusInvalidFramePayloadData, "send a Jupyter message as JSON, with a header of at most 4 KiB that has a msg_type")
		return nil
	}
	req.kind = header.Type
	return req
}

// serve answers requests in order, and says why it stopped.
func (c *channel) serve(requests <-chan *request) string {
	for {
		select {
		case req, open := <-requests:
			if !open {
				return "the connection has ended"
			}
			c.answer(req)
		case <-c.ctx.Done():
			return "the connection was cancelled"
		case <-c.Draining:
			if len(requests) > 0 {
				c.answer(<-requests)
			}
			return "the server is shutting down; try again"
		case <-time.After(idleLifetime):
			return "the kernel was idle for too long; start another"
		}
	}
}

func (c *channel) answer(req *request) {
	defer req.release()
	name, ok := strings.CutSuffix(req.kind, "_request")
	if !ok {
		return // Such as a widget's message, which expects no answer.
	}
	c.send(req, "iopub", "status", fields{"execution_state": "busy"})
	var reply fields
	switch name {
	case "execute":
		reply = c.execute(req)
	case "kernel_info":
		reply = fields{
			"status": "ok", "protocol_version": protocolVersion, "implementation": "rung", "implementation_version": c.Version, "banner": "Rung",
			"language_info": fields{"name": api.Python, "mimetype": "text/x-python", "file_extension": ".py"},
		}
	default:
		reply = failure("NotImplementedError", "Rung doesn't support "+req.kind+"; it offers execute_request and kernel_info_request", "")
		reply["status"] = "error"
	}
	c.send(req, "shell", name+"_reply", reply)
	// Open WebUI reads no further.
	c.send(req, "iopub", "status", fields{"execution_state": "idle"})
}

type fields = map[string]any

// send writes one message, whose content is at most maxContentBytes. A failure ends the channel.
func (c *channel) send(parent *request, lane, kind string, content fields) {
	id := rand.Text()
	data, err := json.Marshal(fields{
		"header": fields{"msg_id": id, "msg_type": kind, "username": "rung", "session": c.id, "date": timestamp(time.Now()), "version": protocolVersion},
		"msg_id": id, "msg_type": kind, "parent_header": parent.Header, "metadata": fields{}, "content": content, "buffers": []any{}, "channel": lane,
	}, lenient)
	ctx, cancel := context.WithTimeout(c.ctx, writeTimeout)
	defer cancel()
	if err != nil || c.conn.Write(ctx, websocket.MessageText, data) != nil {
		c.leave()
	}
}
