package gateway

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"

	"github.com/rung/rung/api"
	"github.com/rung/rung/internal/certtest"
	"github.com/rung/rung/tiers/tiertest"
)

var (
	authority = certtest.New()
	issuedAt  = time.Now()
	served    = authority.IssueAt(issuedAt, "rung.test")
)

// underTLS gives the rigs of a test with such a name a certificate, and clients that speak TLS.
func underTLS(t testing.TB) bool { return strings.HasPrefix(t.Name(), "TestUnderTLS") }

func clientConfig() *tls.Config {
	config := authority.Client("rung.test")
	config.Time = func() time.Time { return issuedAt }
	return config
}

func (r *rig) clientSide(conn net.Conn) net.Conn {
	if r.tls == nil {
		return conn
	}
	return tls.Client(conn, clientConfig())
}

func (r *rig) dialContext(ctx context.Context, network, addr string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, addr)
	if err != nil || r.tls == nil {
		return conn, err
	}
	secure := tls.Client(conn, clientConfig())
	return secure, secure.HandshakeContext(ctx)
}

func (r *rig) socketOptions() *websocket.DialOptions {
	return &websocket.DialOptions{HTTPClient: &http.Client{Transport: r.client.Transport}}
}

// TestUnderTLS repeats the tests of all that the gateway does with a connection itself.
func TestUnderTLS(t *testing.T) {
	for _, test := range []func(*testing.T){
		TestADisconnectCancelsTheRun, TestADisconnectLeavesTheQueue, TestWatchingLeavesPipelinedRequestsAlone,
		TestADisconnectCancelsASilentStream, TestAnAdapterSeesItsClientLeave,
		TestOneConnectionCarriesEveryKindOfAdaptersReply, TestAnAdapterRefusesBeforeTheBody, TestABrokenReplyNeverLooksComplete,
		TestAWebSocketsMessagesCountAsBodies, TestAShutdownWaitsForStreamsAndSockets,
		TestShutdownDrains, TestShutdownCancelsWhatIsLeftAndStillReplies, TestShutdownGivesUpOnAReplyThatIsNotRead,
		TestASilentConnectionIsClosed, TestSlowHeadersAreCutOff, TestATricklingBodyIsCutOff, TestAReplyThatIsNotReadIsDropped,
		TestASlowUploadALongRunAndASlowDownloadAllFinish, TestASilentStreamOutlastsEveryTimeout,
	} {
		_, name, _ := strings.Cut(runtime.FuncForPC(reflect.ValueOf(test).Pointer()).Name(), ".Test")
		t.Run(name, test)
	}
}

func TestUnderTLSPlainHTTPIsToldWhatToDo(t *testing.T) {
	r, _ := serve(t, 0)
	for _, request := range []string{probeText, post(r.key, program("panic", 8<<20))} {
		conn := must(net.Dial("tcp", r.addr))
		_ = conn.SetDeadline(time.Now().Add(tiertest.Patience))
		r.over(conn).send(request).says(400, `{"error":{"code":"invalid_request","message":"this port takes only TLS; use https://`).ends()
	}
	r.run(program("hi", 0)).ran("hi")
}

func TestUnderTLSOldVersionsAreRefusedAndTheExpiryIsScraped(t *testing.T) {
	r, _ := serve(t, 0)
	for version, ok := range map[uint16]bool{tls.VersionTLS11: false, tls.VersionTLS12: true, tls.VersionTLS13: true} {
		config := clientConfig()
		config.MinVersion, config.MaxVersion, config.NextProtos = version, version, []string{"h2", "http/1.1"}
		conn, err := tls.Dial("tcp", r.addr, config)
		if (err == nil) != ok {
			t.Fatalf("%s: %v", tls.VersionName(version), err)
		}
		if ok {
			r.over(conn).send(probeText).reply().is(200)
		}
	}
	want := fmt.Sprintf("\nrung_tls_expiry_timestamp_seconds %g\n", float64(served.Current().Leaf.NotAfter.Unix()))
	if got := r.call(metricsKey, "GET /metrics", nil).is(200).body; !strings.Contains(string(got), want) {
		t.Errorf("the scrape lacks %q", want)
	}
}

func TestUnderTLSHandshakesAreBoundedInTimeAndCount(t *testing.T) {
	onFakeClock(t, func(t *testing.T, r *rig, _ *puppet, silent *line) {
		r.handshakes.TryAcquire(maxHandshakes - 1)
		began := time.Now()
		stalled := r.over(r.pipe().Conn.(*tls.Conn).NetConn()).send("\x16\x03")
		time.Sleep(handshakePatience / 2)

		r.pipe().send(probeText).reply().is(200)
		if waited := time.Since(began); waited != handshakePatience {
			t.Errorf("the last turn came free after %v of the fake clock", waited)
		}
		stalled.ends()
		r.over(silent.Conn.(*tls.Conn).NetConn()).ends()
		if time.Since(began) != handshakePatience {
			t.Error("a silent connection outlasted the patience of a handshake")
		}
	})
}

func TestUnderTLSAReaderBelowThePaceIsCut(t *testing.T) {
	onFakeClock(t, func(t *testing.T, r *rig, _ *puppet, l *line) {
		l.send(post(r.key, program(strings.Repeat("x", 10*paceBytes), 0)))
		l.reader = bufio.NewReader(slowReader{slowReader{slowReader{l}}})
		response := l.begins()
		defer response.Body.Close()
		if _, err := io.ReadAll(response.Body); err == nil || response.StatusCode != http.StatusOK {
			t.Errorf("got %d, %v", response.StatusCode, err)
		}
		synctest.Wait()
		if busy := r.dispatcher.Capacity().Nodes[0].Tiers[api.Wasm].Busy; busy != 0 {
			t.Errorf("%d runs go on", busy)
		}
	})
}
