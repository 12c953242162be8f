package gateway

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/dispatch"
	"github.com/rung/rung/tiers"
)

const (
	acceptEvents = "Accept: " + eventStream
	never        = 24 * time.Hour
)

// serveBeating is serve, with a heartbeat after each such silence.
func serveBeating(t *testing.T, silence time.Duration) (*rig, *puppet) {
	p := newPuppet()
	r := assemble(t, 0, dispatch.Options{Tiers: []tiers.Tier{p}})
	r.silence = silence
	return r.listen(), p
}

// events is a stream that is being read.
type events struct {
	t      testing.TB
	header http.Header
	lines  *bufio.Reader
}

func (l *line) askForEvents(body string) *line {
	return l.send(head(l.rig.key, len(body), acceptEvents) + body)
}

func (l *line) events() events {
	t := l.rig.t
	t.Helper()
	response, err := http.ReadResponse(l.reader, nil) //nolint:bodyclose // Closing it would wait for its end.
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("got %v, %v", response, err)
	}
	return events{t, response.Header, bufio.NewReader(response.Body)}
}

// next is an event or a comment, without the empty line that ends it.
func (e events) next() (block string) {
	e.t.Helper()
	for !strings.HasSuffix(block, "\n\n") {
		line, err := e.lines.ReadString('\n')
		if err != nil {
			e.t.Fatalf("%v after %q", err, block+line)
		}
		block += line
	}
	return strings.TrimSuffix(block, "\n\n")
}

// gives passes over heartbeats, checks the next event's kind and a part of its data, and returns the data.
func (e events) gives(kind api.EventKind, part string) string {
	e.t.Helper()
	block := e.next()
	for strings.HasPrefix(block, ":") {
		block = e.next()
	}
	data, ok := strings.CutPrefix(block, "event: "+string(kind)+"\ndata: ")
	if !ok || !json.Valid([]byte(data)) || strings.ContainsAny(data, "\r\n") || !strings.Contains(data, part) {
		e.t.Fatalf("got %q, want %s with %s", block, kind, part)
	}
	return data
}

func (e events) end() {
	e.t.Helper()
	if more, err := io.ReadAll(e.lines); len(more) > 0 || err != nil {
		e.t.Errorf("the stream went on with %q, %v", more, err)
	}
}

func TestAStreamHasItsEventsInOrderAndKeepsTheConnection(t *testing.T) {
	r, _ := serveBeating(t, never)
	r.admin("PATCH /admin/tenants/default", `{"quotas":{"requests_per_minute":100}}`).is(200)
	l := r.dial().askForEvents(program("show", 2*freeBytes)).send(post(r.key, program("after", 0)))
	e := l.events()
	for name, want := range map[string]string{
		"Content-Type": eventStream, "Cache-Control": "no-transform", "X-Accel-Buffering": "no",
		api.HeaderTier: "wasm", api.HeaderRisk: "30", "X-RateLimit-Limit": "100",
	} {
		if !strings.Contains(e.header.Get(name), want) {
			t.Errorf("%s lacks %s in %v", name, want, e.header)
		}
	}
	e.gives(api.EventRoute, `{"tier":"wasm","route":{"score":30`)
	e.gives(api.EventStdout, `{"text":"a\n\nevent: done\r"}`)
	e.gives(api.EventStderr, `{"text":"é"}`)
	e.gives(api.EventResult, `{"text/plain":"42"}`)
	var done any
	_ = json.Unmarshal([]byte(e.gives(api.EventDone, `"id":"`+e.header.Get("X-Request-Id"))), &done)
	if err := description().Components.Schemas["RunReply"].Value.VisitJSON(done); err != nil {
		t.Error(err)
	}
	e.end()
	l.reply().ran("after")
	if r.held() != 0 {
		t.Errorf("%d bytes of the budget are still held", r.held())
	}
}

func TestWhoPrefersEventsGetsThem(t *testing.T) {
	r, _ := serve(t, 0)
	for _, accept := range []string{
		eventStream, "Text/Event-Stream", eventStream + "; charset=utf-8", eventStream + ", */*;q=0.1", eventStream + ", application/json",
	} {
		if got := r.run(program("hi", 0), "Accept: "+accept).is(200); !strings.Contains(string(got.body), "event: done\n") {
			t.Errorf("%s gave %s", accept, got.body)
		}
	}
}

func TestAStreamIsRefusedBeforeItsProgramAndFailsAfter(t *testing.T) {
	r, _ := serveBeating(t, never)
	r.run(`{"code":"hi","limits":{"timeout_ms":-5}}`, acceptEvents).refused(400, api.CodeInvalidRequest, "timeout_ms")
	r.run(program("hi", 0), acceptEvents, "X-Rung-Tier: microvm").refused(503, api.CodeTierUnavailable, "microvm")
	l := r.dial()
	for _, code := range []string{"fault", "panic"} {
		e := l.askForEvents(program(code, 0)).events()
		e.gives(api.EventRoute, "")
		id := e.header.Get("X-Request-Id")
		if data := e.gives(api.EventError, `{"error":{"code":"internal"`); strings.Contains(data, "private") || !strings.Contains(data, id) {
			t.Errorf("sent %s", data)
		}
		e.end()
		if log := r.logged.String(); strings.Count(log, "failed\" id="+id) != 1 {
			t.Errorf("logged %s", log)
		}
	}
}

func TestHeartbeatsCoverTheQueueAndADisconnectCancels(t *testing.T) {
	r, p := serveBeating(t, time.Millisecond)
	var running []*line
	for range 2 {
		l := r.dial().askForEvents(program("hold", 0))
		l.events().gives(api.EventRoute, "")
		await(t, p.holding)
		running = append(running, l)
	}
	queued := r.dial().askForEvents(program("hi", 0)).events()
	for range 3 {
		if got := queued.next(); got != ": heartbeat" {
			t.Fatalf("got %q", got)
		}
	}
	running[0].Close()
	await(t, p.cancelled)
	queued.gives(api.EventRoute, "")
	queued.gives(api.EventStdout, "hi")
	queued.gives(api.EventDone, `"status":"ok"`)
	running[1].Close()
	await(t, p.cancelled)
}

func TestADisconnectCancelsASilentStream(t *testing.T) {
	r, p := serveBeating(t, never)
	l := r.dial().askForEvents(program("hold", 0))
	l.events().gives(api.EventRoute, "")
	await(t, p.holding)
	l.Close()
	await(t, p.cancelled)
}

func TestASilentStreamOutlastsEveryTimeout(t *testing.T) {
	onFakeClock(t, func(t *testing.T, _ *rig, p *puppet, l *line) {
		e := l.askForEvents(program("hold", 0)).events()
		e.gives(api.EventRoute, "")
		for began := time.Now(); time.Since(began) < 2*idleTimeout; {
			if before, got := time.Now(), e.next(); got != ": heartbeat" || time.Since(before) != silence {
				t.Fatalf("got %q after %v", got, time.Since(before))
			}
		}
		p.resume <- struct{}{}
		e.gives(api.EventStdout, "hold")
		e.gives(api.EventDone, "")
		e.end()
		l.ends()
	})
}

func TestASlowReaderSlowsItsRunAndAStalledOneIsCut(t *testing.T) {
	onFakeClock(t, func(t *testing.T, _ *rig, p *puppet, l *line) {
		e := l.askForEvents(program("flood", 0)).events()
		e.gives(api.EventRoute, "")
		for read := range int64(10) {
			time.Sleep(patience / 2)
			if ahead := p.flooded.Load() - read; ahead > 2 {
				t.Fatalf("the program is %d lines ahead", ahead)
			}
			e.gives(api.EventStdout, "line")
		}
		time.Sleep(patience + time.Second)
		synctest.Wait()
		if busy := p.Status().Busy; busy != 0 || len(p.cancelled) != 1 {
			t.Errorf("%d runs go on", busy)
		}
		if _, err := io.ReadAll(e.lines); err == nil {
			t.Error("the stream looks complete")
		}
	})
}

func TestShutdownDrainsAStreamOrCancelsIt(t *testing.T) {
	for _, status := range []api.Status{api.StatusOK, api.StatusCancelled} {
		r, p := serve(t, 0)
		l := r.dial().askForEvents(program("hold", 0))
		e := l.events()
		e.gives(api.EventRoute, "")
		await(t, p.holding)
		ctx, giveUp := context.WithCancel(t.Context())
		done := r.drain(ctx)
		r.run(program("hi", 0)).refused(503, api.CodeOverloaded, "shutting down")
		if status == api.StatusOK {
			p.resume <- struct{}{}
		} else {
			giveUp()
		}
		e.gives(api.EventStdout, "hold")
		e.gives(api.EventDone, `"status":"`+string(status))
		e.end()
		l.ends()
		r.client.CloseIdleConnections()
		if err := await(t, done); (err == nil) != (status == api.StatusOK) {
			t.Errorf("%s: Shutdown gave %v", status, err)
		}
		giveUp()
	}
}
