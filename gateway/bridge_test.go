package gateway

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/rung/rung/api"
	"github.com/rung/rung/dispatch"
	"github.com/rung/rung/gateway/compat"
	"github.com/rung/rung/tenants"
	"github.com/rung/rung/tiers/tiertest"
)

// plain is an adapter that does what its path says, and refuses in plain text.
type plain struct {
	tenants *tenants.Registry
	// A handler that holds announces itself on holding, and goes on at a word from resume.
	holding, resume, cancelled chan struct{}
}

func (p *plain) Identify(_ *http.Request, key string) (*tenants.Caller, error) {
	return p.tenants.Authenticate(key)
}

func (*plain) Refuse(w http.ResponseWriter, _ *http.Request, e *api.Error) {
	http.Error(w, "refused: "+e.Message, compat.Status(e))
}

func (p *plain) hold(ctx context.Context) {
	p.holding <- struct{}{}
	select {
	case <-p.resume:
	case <-ctx.Done():
		p.cancelled <- struct{}{}
	}
}

func (p *plain) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var err error
	for step := range strings.SplitSeq(r.URL.Path[1:], "/") {
		var body []byte
		switch step {
		case "url":
			fmt.Fprint(w, r.RequestURI)
		case "say":
			fmt.Fprint(w, "said")
		case "promise":
			w.Header().Set("Content-Length", "8")
		case "unlimit":
			compat.Unlimit(r)
		case "echo":
			body, err = io.ReadAll(r.Body)
		case "whole":
			body, err = compat.ReadBody(r)
		case "flush":
			err = http.NewResponseController(w).Flush()
		case "hold":
			p.hold(r.Context())
		case "panic":
			panic("a private cause")
		case "abort":
			panic(http.ErrAbortHandler)
		case "socket":
			// The connection outlives the handler.
			go echoMessages(must(websocket.Accept(w, r, nil)))
		}
		if err != nil {
			compat.Fail(p, w, r, err)
			return
		}
		if body != nil {
			_, _ = w.Write(body)
		}
	}
}

func echoMessages(socket *websocket.Conn) {
	defer func() { _ = socket.CloseNow() }()
	for ctx := context.Background(); ; {
		kind, message, err := socket.Read(ctx)
		if err != nil || socket.Write(ctx, kind, message) != nil {
			return
		}
	}
}

func servePlain(t *testing.T) (*rig, *plain) {
	r := assemble(t, 1<<20, dispatch.Options{})
	p := &plain{r.tenants, make(chan struct{}, 8), make(chan struct{}, 8), make(chan struct{}, 8)}
	r.mounts = append(r.mounts, mount{p, "/compat/plain"})
	return r.listen(), p
}

// ask is a whole request to plain, with the key in its path.
func (r *rig) ask(steps, body string, headers ...string) string {
	return strings.Replace(head("", len(body), headers...), "/run", "/compat/plain/key/"+r.key+"/"+steps, 1) + body
}

func (l *line) begins() *http.Response { return must(http.ReadResponse(l.reader, nil)) }

func (l *line) says(status int, text string) *line {
	l.rig.t.Helper()
	response := l.begins()
	defer response.Body.Close()
	if body, err := io.ReadAll(response.Body); response.StatusCode != status || !strings.Contains(string(body), text) || err != nil {
		l.rig.t.Fatalf("got %d %.200q (%v), want %d %.200q", response.StatusCode, body, err, status, text)
	}
	return l
}

func TestOneConnectionCarriesEveryKindOfAdaptersReply(t *testing.T) {
	r, _ := servePlain(t)
	large, zipped := strings.Repeat("0123456789", 50_000), new(bytes.Buffer)
	zip := gzip.NewWriter(zipped)
	must(io.WriteString(zip, large))
	zip.Close()

	l := r.dial()
	l.send(r.ask("/url/a%2Fb/../c?d=e", "")).says(200, "/url/a%2Fb/../c?d=e")
	l.send(r.ask("say", "unread")+r.ask("say/flush/say", "")+probeText).says(200, "said").says(200, "saidsaid").reply().is(200)
	l.send(r.ask("promise/say/flush/say", "")).says(200, "saidsaid")
	l.send(r.ask("echo", large)).says(200, large)
	l.send(r.ask("whole", zipped.String(), "Content-Encoding: gzip")).says(200, large)
	l.send(r.ask("unlimit/echo", large+large+large)).says(200, large+large+large)
	l.send(strings.Replace(r.ask("echo", ""), "Content-Length: 0", "Transfer-Encoding: chunked", 1)+"2\r\nhi\r\n0\r\n\r\n").says(200, "hi")
	l.send(strings.TrimSuffix(r.ask("echo", "late", "Expect: 100-continue"), "late")).says(100, "").send("late").says(200, "late")
	l.send(r.ask("say/panic", "")).says(500, "refused: the server failed")
	l.send(r.ask("%zz", "")).says(400, "refused: the path has a broken escape")
	l.send(strings.Replace(r.ask("say/flush/say", ""), "HTTP/1.1", "HTTP/1.0", 1)).says(200, "saidsaid").ends()

	if log := r.logged.String(); !strings.Contains(log, "a private cause") || strings.Contains(log, r.key) || r.held() != 0 {
		t.Errorf("%d bytes are held, and the log is:\n%s", r.held(), log)
	}
}

func TestAnAdapterRefusesBeforeTheBody(t *testing.T) {
	r, _ := servePlain(t)
	promising := func(request string) string {
		return strings.Replace(request, "Content-Length: 0", "Content-Length: 2000000", 1)
	}
	start := strings.Repeat(" ", prefetchBytes)
	r.dial().send(promising(r.ask("echo", ""))+start).says(413, "refused: the body is over the limit of 1 MiB").ends()
	r.key += "0"
	r.dial().send(promising(r.ask("echo", ""))+start).says(401, "refused").ends()
	r.dial().send(promising(r.ask("echo", "", "Expect: 100-continue"))).says(401, "refused").ends()
	if got := r.call("", "GET /compat/plian/key/"+r.key, nil).refused(404, api.CodeNotFound, "/compat/dify"); strings.Contains(r.logged.String()+string(got.body), r.key[:30]) {
		t.Error("the key was quoted")
	}
}

func TestABrokenReplyNeverLooksComplete(t *testing.T) {
	r, _ := servePlain(t)
	for _, request := range []string{
		r.ask("say/abort", ""), r.ask("say/flush/abort", ""), r.ask("say/flush/panic", ""), r.ask("promise/say", ""), r.ask("promise/say/flush", ""),
		strings.Replace(r.ask("say/flush/abort", ""), "HTTP/1.1", "HTTP/1.0", 1),
	} {
		response, err := http.ReadResponse(r.dial().send(request).reader, nil)
		if err == nil {
			_, err = io.ReadAll(response.Body)
			response.Body.Close()
		}
		if err == nil {
			t.Errorf("%q ended well", request)
		}
	}
}

func TestAnAdapterSeesItsClientLeave(t *testing.T) {
	r, p := servePlain(t)
	for _, body := range []string{"", strings.Repeat("a", 2*prefetchBytes)} {
		for _, steps := range []string{"echo/hold", "whole/flush/hold"} {
			l := r.dial().send(r.ask(steps, body))
			await(t, p.holding)
			l.Close()
			await(t, p.cancelled)
		}
	}
}

func TestAShutdownWaitsForStreamsAndSockets(t *testing.T) {
	r, p := servePlain(t)
	stream := r.dial().send(r.ask("say/flush/hold/say", "")).begins()
	defer stream.Body.Close()
	socket, _, err := websocket.Dial(t.Context(), "ws://"+r.addr+"/compat/plain/key/"+r.key+"/socket", r.socketOptions()) //nolint:bodyclose // Dial keeps it.
	if err != nil {
		t.Fatal(err)
	}

	done := r.drain(t.Context())
	r.dial().send(r.ask("say", "")).says(503, "refused: the server is shutting down").ends()
	p.resume <- struct{}{}
	if got := must(io.ReadAll(stream.Body)); string(got) != "saidsaid" {
		t.Errorf("the stream gave %q", got)
	}
	must(0, socket.Write(t.Context(), websocket.MessageText, []byte("still here")))
	if _, got, err := socket.Read(t.Context()); string(got) != "still here" || len(done) > 0 {
		t.Errorf("the socket gave %q, %v", got, err)
	}
	_ = socket.Close(websocket.StatusNormalClosure, "")
	if err := await(t, done); err != nil {
		t.Error(err)
	}
}

func TestAWebSocketsMessagesCountAsBodies(t *testing.T) {
	r, _ := servePlain(t)
	large := `{"header": {"msg_type": "kernel_info_request"}, "padding": "` + strings.Repeat("a", 4*freeBytes)
	dial := func() *websocket.Conn {
		socket, _, err := websocket.Dial(t.Context(), "ws://"+r.addr+"/compat/jupyter/api/kernels/lone_1/channels?token="+r.key, r.socketOptions()) //nolint:bodyclose // Dial keeps it.
		must(0, err)
		t.Cleanup(func() { _ = socket.CloseNow() })
		return socket
	}
	holds := func(some bool) {
		t.Helper()
		for end := time.Now().Add(tiertest.Patience); r.held() > 0 != some; time.Sleep(time.Millisecond) {
			if time.Now().After(end) {
				t.Fatalf("%d bytes are held", r.held())
			}
		}
	}

	socket := dial()
	for _, answered := range []bool{true, false} {
		message := must(socket.Writer(t.Context(), websocket.MessageText))
		must(io.WriteString(message, large))
		if holds(true); answered {
			must(io.WriteString(message, `"}`))
			must(0, message.Close())
		} else {
			must(0, socket.CloseNow())
		}
		holds(false)
	}

	for _, name := range []string{"one", "two"} {
		must(0, r.bodies.take(&exchange{caller: &tenants.Caller{Tenant: api.Tenant{Name: name}}}, r.bodies.limit/2+freeBytes))
	}
	socket = dial()
	// Only its last byte is too much, so all of it is sent before the refusal.
	must(0, socket.Write(t.Context(), websocket.MessageText, make([]byte, freeBytes+1)))
	if _, got, err := socket.Read(t.Context()); websocket.CloseStatus(err) != websocket.StatusTryAgainLater {
		t.Errorf("with no room, a message got %q, %v", got, err)
	}
}
