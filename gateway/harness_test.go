package gateway

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/dispatch"
	"github.com/rung/rung/egress"
	"github.com/rung/rung/gateway/metrics"
	"github.com/rung/rung/store"
	"github.com/rung/rung/store/ledger"
	"github.com/rung/rung/tenants"
	"github.com/rung/rung/tenants/audit"
	"github.com/rung/rung/tenants/quota"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/tiers/tiertest"
)

const adminKey, metricsKey = "the-admin-key-of-these-tests", "their-metrics-key"

// rig is a Server over the real store and dispatcher, with the default tenant's key.
type rig struct {
	*Server
	t      testing.TB
	key    string
	logged lockedBuffer
	// options made the Server.
	options Options
	// clock is the throttles', which only pass moves.
	clock atomic.Int64

	addr   string
	client *http.Client
}

func assemble(t testing.TB, maxBody int64, options dispatch.Options) *rig {
	t.Helper()
	r := &rig{t: t}
	db := must(store.Open(filepath.Join(t.TempDir(), "rung.db")))
	books := must(ledger.OpenBolt(filepath.Join(t.TempDir(), "ledger.db")))
	registry, recorder := must(tenants.New(db)), metrics.New(metrics.Options{Node: "here"})
	options.Meter, options.Audit = quota.New(books, quota.Options{Patience: tiertest.Patience}), audit.New(books, audit.Options{Node: "here"})
	options.Observe, options.Tenants = recorder.Observe, registry
	for _, part := range []io.Closer{db, books, recorder, options.Meter, options.Audit} {
		t.Cleanup(func() { part.Close() })
	}
	if options.Sessions != nil {
		t.Cleanup(func() { _ = options.Sessions.Close(context.Background()) })
	}
	if err := registry.Bootstrap(t.Context(), func(key string) error { r.key = key; return nil }); err != nil {
		t.Fatal(err)
	}
	options.Node, options.Log = "here", slog.New(slog.NewTextHandler(&r.logged, nil))
	r.options = Options{
		Dispatcher: dispatch.New(options), Tenants: registry, Meter: options.Meter, Audit: options.Audit, Metrics: recorder,
		Vault:    must(egress.NewVault(egress.GenerateKey(), registry)),
		AdminKey: adminKey, MetricsKey: metricsKey, Version: `1.2 "test"`, MaxBodyBytes: maxBody, Log: options.Log,
	}
	if underTLS(t) {
		r.options.Certificates = served
	}
	r.Server = New(r.options)
	r.now = func() time.Time { return time.Unix(0, r.clock.Load()) }
	return r
}

func (r *rig) pass(d time.Duration) { r.clock.Add(int64(d)) }

// listen serves on loopback until the test ends.
func (r *rig) listen() *rig { return r.listenOn(must(net.Listen("tcp", "127.0.0.1:0"))) }

func (r *rig) listenOn(ln net.Listener) *rig {
	r.addr = ln.Addr().String()
	r.client = &http.Client{Transport: &http.Transport{DialContext: r.dialContext}, Timeout: 2 * tiertest.Patience}
	served := make(chan error, 1)
	go func() { served <- r.Serve(ln) }()
	r.t.Cleanup(func() {
		r.client.CloseIdleConnections()
		_ = r.Shutdown(ended())
		if err := <-served; err != nil {
			r.t.Errorf("Serve: %v", err)
		}
	})
	return r
}

// serve starts a server whose only rung is a puppet.
func serve(t testing.TB, maxBody int64) (*rig, *puppet) {
	t.Helper()
	p := newPuppet()
	return assemble(t, maxBody, dispatch.Options{Tiers: []tiers.Tier{p}}).listen(), p
}

// reply is a response that has been read, and held to the API's description.
type reply struct {
	t      testing.TB
	status int
	header http.Header
	body   []byte
	closes bool
}

func readReply(t testing.TB, response *http.Response) reply {
	t.Helper()
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	got := reply{t, response.StatusCode, response.Header, body, response.Close}
	got.conforms(response.Request)
	return got
}

// call sends a request such as "POST /run" with a key, and headers such as "Accept: */*".
func (r *rig) call(key, route string, body io.Reader, headers ...string) reply {
	r.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request := must(http.NewRequest(method, "http://"+r.addr+path, body))
	if key != "" {
		request.Header.Set("Authorization", "Bearer "+key)
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Add(name, value)
	}
	response, err := r.client.Do(request)
	if err != nil {
		r.t.Fatal(err)
	}
	return readReply(r.t, response)
}

func (r *rig) run(body string, headers ...string) reply {
	r.t.Helper()
	return r.call(r.key, "POST /run", strings.NewReader(body), headers...)
}

func (r *rig) admin(route, body string) reply {
	r.t.Helper()
	return r.call(adminKey, route, strings.NewReader(body))
}

func (got reply) is(status int) reply {
	got.t.Helper()
	if got.status != status {
		got.t.Fatalf("got %d %.500s, want %d", got.status, got.body, status)
	}
	return got
}

func decoded[T any](got reply, status int) (v T) {
	got.t.Helper()
	if err := json.Unmarshal(got.is(status).body, &v); err != nil {
		got.t.Fatalf("%v in %.500s", err, got.body)
	}
	return v
}

// ran checks that the puppet got this code.
func (got reply) ran(code string) {
	got.t.Helper()
	if run := decoded[api.RunReply](got, http.StatusOK); run.Status != api.StatusOK || run.Stdout != code {
		got.t.Errorf("got %s with %.100q, want %.100q", run.Status, run.Stdout, code)
	}
}

func (got reply) refused(status int, code api.Code, words string) reply {
	got.t.Helper()
	if e := decoded[api.ErrorReply](got, status).Error; e.Code != code || !strings.Contains(e.Message, words) {
		got.t.Errorf("got %v, want %s with %q", e, code, words)
	}
	return got
}

// line is a connection that a test speaks HTTP on by hand.
type line struct {
	net.Conn
	rig    *rig
	reader *bufio.Reader
}

func (r *rig) dial() *line {
	conn := must(r.dialContext(r.t.Context(), "tcp", r.addr))
	_ = conn.SetDeadline(time.Now().Add(tiertest.Patience))
	return r.over(conn)
}

func (r *rig) over(conn net.Conn) *line {
	r.t.Cleanup(func() { conn.Close() })
	return &line{conn, r, bufio.NewReader(conn)}
}

func (l *line) send(text string) *line {
	l.rig.t.Helper()
	if _, err := io.WriteString(l, text); err != nil {
		l.rig.t.Fatal(err)
	}
	return l
}

func (l *line) reply() reply {
	l.rig.t.Helper()
	response, err := http.ReadResponse(l.reader, nil)
	if err != nil {
		l.rig.t.Fatal(err)
	}
	return readReply(l.rig.t, response)
}

func (l *line) ends() {
	l.rig.t.Helper()
	if more, err := io.ReadAll(l.reader); len(more) > 0 || err != nil {
		l.rig.t.Errorf("the connection went on with %.200q, %v", more, err)
	}
	l.Close()
}

// head is the start of a POST /run, up to its body.
func head(key string, length int, headers ...string) string {
	framing := fmt.Sprint("Content-Length: ", length)
	if length == chunked {
		framing = "Transfer-Encoding: chunked"
	}
	return "POST /run HTTP/1.1\r\nHost: rung\r\nX-API-Key: " + key + "\r\n" + strings.Join(append(headers, framing), "\r\n") + "\r\n\r\n"
}

func post(key, body string) string { return head(key, len(body)) + body }

// program is a body with this code, padded to size if it is shorter.
func program(code string, size int) string {
	body := `{"code":"` + code + `"}`
	return body + strings.Repeat(" ", max(size-len(body), 0))
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func await[T any](t testing.TB, c <-chan T) T {
	t.Helper()
	select {
	case v := <-c:
		return v
	case <-time.After(tiertest.Patience):
		t.Fatal("it never happened")
		panic("unreachable")
	}
}

func eventually(t testing.TB, condition func() bool) {
	t.Helper()
	for end := time.Now().Add(tiertest.Patience); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(end) {
			t.Fatal("it never happened")
		}
	}
}

type lockedBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
