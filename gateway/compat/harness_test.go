package compat_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/internal/servertest"
	"github.com/rung/rung/tiers/tiertest"
)

const maxBodyBytes = 8 << 20

// TestAdapters shares one real server, which has Wasm and gVisor but no microVMs.
func TestAdapters(t *testing.T) {
	server := servertest.Start(t, servertest.Options{Env: []string{"RUNG_MAX_BODY_MB=8"}})
	server.Ready(t, api.Wasm)
	server.Ready(t, api.GVisor)
	for name, test := range map[string]func(*testing.T, *servertest.Server){
		"guards": guards, "dify": dify, "piston": piston, "sandboxfusion": sandboxFusion,
	} {
		t.Run(name, func(t *testing.T) { test(t, server) })
	}
}

// caller is a client of one adapter.
type caller struct {
	*testing.T
	// base is the adapter's URL, which may hold a key. key, unless empty, is sent as X-API-Key.
	base, key string
}

type answer struct {
	t      *testing.T
	status int
	header http.Header
	body   []byte
}

// call sends a request such as "POST /run", with headers such as "Accept: */*". A body that isn't a string goes as JSON.
func (c caller) call(route string, body any, headers ...string) answer {
	c.Helper()
	var data []byte
	if text, ok := body.(string); ok {
		data = []byte(text)
	} else if body != nil {
		data = must(json.Marshal(body))
	}
	method, path, _ := strings.Cut(route, " ")
	request := must(http.NewRequestWithContext(c.Context(), method, c.base+path, bytes.NewReader(data)))
	request.Header.Set("Content-Type", "application/json")
	if c.key != "" {
		request.Header.Set("X-API-Key", c.key)
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	response, err := (&http.Client{Timeout: 4 * tiertest.Patience}).Do(request)
	if err != nil {
		c.Fatal(err)
	}
	defer response.Body.Close()
	return answer{c.T, response.StatusCode, response.Header, must(io.ReadAll(response.Body))}
}

// field finds a value in a JSON body by a path such as "data.stdout". It is nil if there is none.
func (a answer) field(path string) (value any) {
	_ = json.Unmarshal(a.body, &value)
	for name := range strings.SplitSeq(path, ".") {
		object, _ := value.(map[string]any)
		value = object[name]
	}
	return value
}

func (a answer) text(path string) string {
	text, _ := a.field(path).(string)
	return text
}

type fields = map[string]any

// part is what a text must hold.
type part string

// is checks the status, and some fields. Numbers are float64.
func (a answer) is(status int, want fields) answer {
	a.t.Helper()
	ok := a.status == status
	for path, value := range want {
		if words, partial := value.(part); partial {
			ok = ok && strings.Contains(a.text(path), string(words))
		} else {
			ok = ok && a.field(path) == value
		}
	}
	if !ok {
		a.t.Errorf("got %d %.1000s\nwant %d %.300v", a.status, a.body, status, want)
	}
	return a
}

func (a answer) on(tier api.Tier) answer {
	a.t.Helper()
	if got := a.header.Get(api.HeaderTier); got != string(tier) {
		a.t.Errorf("it ran on %q, not %s: %.500s", got, tier, a.body)
	}
	return a
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
