package gateway

import (
	"bufio"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/rung/rung/api"
	"github.com/rung/rung/dispatch"
	"github.com/rung/rung/tiers"
)

// onFakeClock gives a test one connection in memory, so that it can wait out the real timeouts at once.
func onFakeClock(t *testing.T, test func(t *testing.T, r *rig, p *puppet, l *line)) {
	// This starts fasthttp's endless goroutine for the Date header, on the real clock.
	new(fasthttp.ResponseHeader).Header()
	synctest.Test(t, func(t *testing.T) {
		p := newPuppet()
		r := assemble(t, 0, dispatch.Options{Tiers: []tiers.Tier{p}})
		test(t, r, p, r.pipe())
	})
}

// pipe is a connection in memory.
func (r *rig) pipe() *line {
	client, socket := net.Pipe()
	r.conns.TryAcquire(1)
	go func() { _ = r.app.Server().ServeConn(r.newConn(socket)) }()
	return r.over(r.clientSide(client))
}

func TestASilentConnectionIsClosed(t *testing.T) {
	onFakeClock(t, func(_ *testing.T, _ *rig, _ *puppet, l *line) { l.ends() })
}

func TestSlowHeadersAreCutOff(t *testing.T) {
	onFakeClock(t, func(_ *testing.T, _ *rig, _ *puppet, l *line) {
		for _, part := range []string{"POST /run HTTP/1.1\r\n", "A: 1\r\n", "B: 2\r\n"} {
			l.send(part)
			time.Sleep(patience * 2 / 5)
		}
		l.reply().refused(408, api.CodeInvalidRequest, "30s")
		l.ends()
	})
}

func TestATricklingBodyIsCutOff(t *testing.T) {
	onFakeClock(t, func(_ *testing.T, r *rig, _ *puppet, l *line) {
		l.send(head(r.key, 1<<20) + program("hi", prefetchBytes))
		for range 3 {
			l.send(" ")
			time.Sleep(patience * 2 / 5)
		}
		l.reply().refused(408, api.CodeInvalidRequest, "stalled")
		l.ends()
	})
}

// slowReader takes paceBytes in a little less than patience.
type slowReader struct{ io.Reader }

func (r slowReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p[:min(len(p), paceBytes/8)])
	time.Sleep(patience * 3 / 4 * time.Duration(n) / paceBytes)
	return n, err
}

func TestASlowUploadALongRunAndASlowDownloadAllFinish(t *testing.T) {
	onFakeClock(t, func(t *testing.T, r *rig, p *puppet, l *line) {
		content := strings.Repeat("x", 10*paceBytes)
		body := `{"code":"hold","files":[{"path":"a","content":"` + content + `"}]}`
		must(io.Copy(l.send(head(r.key, len(body))), slowReader{strings.NewReader(body)}))
		time.Sleep(time.Hour)
		p.resume <- struct{}{}
		l.reader = bufio.NewReader(slowReader{l})
		if got := decoded[api.RunReply](l.reply(), 200); got.Status != api.StatusOK || got.Files[0].Content != content {
			t.Errorf("got %.200v", got)
		}

		time.Sleep(idleTimeout - patience)
		decoded[probe](l.send(probeText).reply(), 200)
		l.ends()
	})
}

func TestAReplyThatIsNotReadIsDropped(t *testing.T) {
	onFakeClock(t, func(_ *testing.T, _ *rig, _ *puppet, l *line) {
		l.send(probeText)
		time.Sleep(patience + time.Second)
		l.ends()
	})
}

func TestShutdownGivesUpOnAReplyThatIsNotRead(t *testing.T) {
	onFakeClock(t, func(t *testing.T, r *rig, _ *puppet, l *line) {
		l.send(probeText)
		synctest.Wait()
		if ctx := ended(); !errors.Is(r.Shutdown(ctx), ctx.Err()) {
			t.Error("Shutdown reported a clean end")
		}
		synctest.Wait()
		l.ends()
	})
}
