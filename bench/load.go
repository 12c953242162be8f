package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"
	"golang.org/x/sync/errgroup"

	"github.com/rung/rung/api"
)

// program is a request, and what it must print.
type program struct {
	language, code, stdin, stdout string
	files                         []api.InputFile
	session                       string
}

func (p program) request() ([]byte, error) {
	return json.Marshal(api.RunRequest{Language: p.language, Code: p.code, Stdin: p.stdin, Files: p.files, Session: p.session})
}

type language struct{ name, print string }

var (
	python     = language{api.Python, "print"}
	javaScript = language{api.JavaScript, "console.log"}
)

// serial makes every program's text and answer new, so that no cache can hold either.
var serial atomic.Int64

func sum(l language) program {
	n := serial.Add(1)
	return program{language: l.name, code: fmt.Sprintf("%s(1+%d)", l.print, n), stdout: fmt.Sprintln(1 + n)}
}

// caller posts runs over kept connections. It shares the cores with the server,
// so it is fasthttp, which does its work on the calling goroutine.
type caller struct {
	url string
	// A request that is alone waits in a blocking read. Several share Go's poller, which is cheaper than a thread for each.
	alone, together *fasthttp.HostClient
	inFlight        atomic.Int32
}

func newCaller(url string) *caller {
	address := strings.TrimPrefix(url, "http://")
	return &caller{
		url:      url,
		alone:    &fasthttp.HostClient{Addr: address, MaxIdemponentCallAttempts: 1, MaxIdleConnDuration: time.Minute, Dial: dial},
		together: &fasthttp.HostClient{Addr: address, MaxIdemponentCallAttempts: 1, ReadTimeout: replyTimeout},
	}
}

// post sends a program, and lends the reply's body to check.
func (c *caller) post(key string, p program, pin api.Tier, check func(body []byte) error) error {
	body, err := p.request()
	if err != nil {
		return err
	}
	return c.send("/run", key, body, pin, check)
}

func (c *caller) send(route, key string, body []byte, pin api.Tier, check func(body []byte) error) error {
	request, response := fasthttp.AcquireRequest(), fasthttp.AcquireResponse()
	defer fasthttp.ReleaseRequest(request)
	defer fasthttp.ReleaseResponse(response)
	request.SetRequestURI(c.url + route)
	request.Header.SetMethod(fasthttp.MethodPost)
	request.Header.SetContentType("application/json")
	request.Header.Set("Authorization", "Bearer "+key)
	if pin != "" {
		request.Header.Set(api.HeaderTier, string(pin))
	}
	request.SetBodyRaw(body)
	connections := c.together
	if c.inFlight.Add(1) == 1 {
		connections = c.alone
	}
	defer c.inFlight.Add(-1)
	if err := connections.Do(request, response); err != nil {
		return err
	}
	if response.StatusCode() != fasthttp.StatusOK {
		var refusal api.ErrorReply
		if json.Unmarshal(response.Body(), &refusal) == nil && refusal.Error != nil {
			return refusal.Error
		}
		return fmt.Errorf("HTTP %d: %.500s", response.StatusCode(), response.Body())
	}
	return check(response.Body())
}

// run checks that a program ends well, on that rung, with its output. Wasm
// isn't pinned, since an ordinary request reaches it through the classifier.
func (c *caller) run(key string, p program, tier api.Tier) error {
	pin := tier
	if tier == api.Wasm {
		pin = ""
	}
	return c.post(key, p, pin, func(body []byte) error { return p.check(body, tier) })
}

// check searches the reply, which is far cheaper than decoding it. Inside a
// JSON string every quote is escaped, so only the real fields can match.
func (p program) check(body []byte, tier api.Tier) error {
	for _, want := range []string{`"status":"ok"`, fmt.Sprintf(`"stdout":%q`, p.stdout), `"tier":"` + string(tier) + `"`} {
		if !bytes.Contains(body, []byte(want)) {
			return fmt.Errorf("%.80q should give %s, and gave %.1000s", p.code, want, body)
		}
	}
	return nil
}

// throughput counts runs, over one spell or several.
type throughput struct {
	runs    atomic.Int64
	elapsed time.Duration
}

func (t *throughput) rate() float64 { return float64(t.runs.Load()) / t.elapsed.Seconds() }

// during calls run from several goroutines for a time, and waits for the last calls.
func (t *throughput) during(ctx context.Context, d time.Duration, workers int, run func() error) error {
	end := time.Now().Add(d)
	return t.while(ctx, func() bool { return time.Now().Before(end) }, workers, run)
}

// upTo goes on until the runs number n.
func (t *throughput) upTo(ctx context.Context, n, workers int, run func() error) error {
	return t.while(ctx, func() bool { return t.runs.Load() < int64(n) }, workers, run)
}

func (t *throughput) while(ctx context.Context, more func() bool, workers int, run func() error) error {
	start := time.Now()
	defer func() { t.elapsed += time.Since(start) }()
	group, ctx := errgroup.WithContext(ctx)
	for range workers {
		group.Go(func() error {
			for ctx.Err() == nil && more() {
				if err := run(); err != nil {
					return err
				}
				t.runs.Add(1)
			}
			return ctx.Err()
		})
	}
	return group.Wait()
}
