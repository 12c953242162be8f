package gateway

import (
	"context"
	"errors"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/dispatch"
)

func TestADisconnectCancelsTheRun(t *testing.T) {
	r, p := serve(t, 0)
	for _, pipelined := range []string{"", probeText} {
		l := r.dial().send(post(r.key, program("hold", 0)))
		await(t, p.holding)
		l.send(pipelined).Close()
		await(t, p.cancelled)
	}
}

func TestADisconnectLeavesTheQueue(t *testing.T) {
	r, p := serve(t, 0)
	for range 2 {
		r.dial().send(post(r.key, program("hold", 0)))
		await(t, p.holding)
	}
	l := r.dial().send(post(r.key, program("panic", 0)))
	eventually(t, func() bool { return p.Status().Queued == 1 })
	_ = closeWrite(l.Conn)
	l.reply().refused(400, api.CodeInvalidRequest, "closed its side")
	if p.Status().Queued != 0 {
		t.Error("it is still queued")
	}
}

func TestTheWatchOutlastsTheDeadlineOfTheHeaders(t *testing.T) {
	ln := must(net.Listen("tcp", "127.0.0.1:0"))
	defer ln.Close()
	client := must(net.Dial("tcp", ln.Addr().String()))
	socket := must((&listener{ln, assemble(t, 0, dispatch.Options{}).Server}).Accept())
	defer socket.Close()

	c := socket.(*conn)
	_ = c.SetReadDeadline(longAgo)
	c.startWatch()
	client.Close()
	await(t, c.ctx.Done())
	c.stopWatch()
}

func TestWatchingLeavesPipelinedRequestsAlone(t *testing.T) {
	r, p := serve(t, 0)
	hold := post(r.key, program("hold", 0))
	l := r.dial().send(post(r.key, program("first", 0)) + hold)
	l.reply().ran("first")
	for _, next := range []string{hold, hold, post(r.key, program("last", 0))} {
		await(t, p.holding)
		l.send(next)
		time.Sleep(3 * watchAfter)
		p.resume <- struct{}{}
		l.reply().ran("hold")
	}
	l.reply().ran("last")
}

// starved fails its first Accept as a process with no descriptors left does.
type starved struct {
	net.Listener
	fed bool
}

func (s *starved) Accept() (net.Conn, error) {
	if !s.fed {
		s.fed = true
		return nil, &net.OpError{Op: "accept", Err: syscall.EMFILE}
	}
	return s.Listener.Accept()
}

func TestRunningOutOfDescriptorsIsNotTheEnd(t *testing.T) {
	r := assemble(t, 0, dispatch.Options{}).listenOn(&starved{Listener: must(net.Listen("tcp", "127.0.0.1:0"))})
	decoded[probe](r.call("", "GET /healthz", nil), 200)
}

// drain starts a shutdown, and returns once it has begun.
func (r *rig) drain(ctx context.Context) <-chan error {
	done := make(chan error, 1)
	go func() { done <- r.Shutdown(ctx) }()
	eventually(r.t, r.requests.closed)
	return done
}

func TestShutdownDrains(t *testing.T) {
	r, p := serve(t, 0)
	silent, idle := r.dial(), r.dial().send(probeText)
	idle.reply()
	running := r.dial().send(post(r.key, program("hold", 0)))
	await(t, p.holding)
	body := program("hi", 1<<20)
	uploading := r.dial().send(head(r.key, len(body)) + body[:prefetchBytes])
	eventually(t, func() bool { return r.held() > 0 })

	done := r.drain(t.Context())
	r.call("", "GET /readyz", nil).refused(503, api.CodeOverloaded, "shutting down")
	decoded[probe](r.call("", "GET /healthz", nil), 200)
	r.run(program("panic", 0)).refused(503, api.CodeOverloaded, "shutting down")
	uploading.send(body[prefetchBytes:]).reply().ran("hi")
	p.resume <- struct{}{}
	running.reply().ran("hold")

	for _, l := range []*line{running, uploading, idle, silent} {
		l.ends()
	}
	if err := await(t, done); err != nil {
		t.Error(err)
	}
}

func TestShutdownCancelsWhatIsLeftAndStillReplies(t *testing.T) {
	r, p := serve(t, 0)
	hold := func() *line { return r.dial().send(post(r.key, program("hold", 0))) }
	running := []*line{hold(), hold()}
	await(t, p.holding)
	await(t, p.holding)
	queued := hold()
	uploading := r.dial().send(head(r.key, 1<<20) + program("hi", prefetchBytes))
	eventually(t, func() bool { return r.held() > 0 && p.Status().Queued == 1 })

	done := r.drain(ended())
	for _, l := range running {
		if got := decoded[api.RunReply](l.reply(), 200); got.Status != api.StatusCancelled || got.Stdout != "hold" {
			t.Errorf("got %+v", got)
		}
		l.ends()
	}
	// A slot that a cancelled run frees may reach the queued one first.
	if got := queued.reply(); !strings.Contains(string(got.body), `"status":"cancelled"`) {
		got.refused(503, api.CodeOverloaded, "shutting down")
	}
	queued.ends()
	uploading.reply().refused(503, api.CodeOverloaded, "shutting down")
	uploading.ends()
	if err := await(t, done); !errors.Is(err, context.Canceled) {
		t.Errorf("Shutdown: %v", err)
	}
}

func TestServeAfterShutdownReturns(t *testing.T) {
	s := assemble(t, 0, dispatch.Options{}).Server
	if err := errors.Join(s.Shutdown(ended()), s.Serve(must(net.Listen("tcp", "127.0.0.1:0")))); err != nil {
		t.Error(err)
	}
}
