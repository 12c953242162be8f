package client_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/client"
)

// These tests cover answers that a real server doesn't give at will. The
// examples, and the tests of cmd/rung, call a real one.

func answering(t *testing.T, handler http.HandlerFunc) *client.Client {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	c, err := client.New(server.URL+"/behind/proxy/", "secret")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

func TestNewRefusesWhatCannotWork(t *testing.T) {
	for _, bad := range [][2]string{
		{"", "k"}, {"localhost:8080", "k"}, {"ftp://h", "k"}, {"http://", "k"}, {"http://u:hunter2@h", "k"},
		{"http://h?x", "k"}, {"http://h", ""}, {"http://h", "hunter2\r\nX: y"}, {"http://h", "é"},
	} {
		if _, err := client.New(bad[0], bad[1]); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("New(%q, %q) gave %v", bad[0], bad[1], err)
		}
	}
}

func TestARefusalKeepsItsCodeAndRetryAfter(t *testing.T) {
	c := answering(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/behind/proxy/run" || r.Header.Get("Authorization") != "Bearer secret" || r.Header.Get(api.HeaderTier) != "gvisor" {
			t.Errorf("got %s with %v", r.URL, r.Header)
		}
		w.Header().Set("Retry-After", "3")
		w.WriteHeader(http.StatusServiceUnavailable)
		_, _ = io.WriteString(w, `{"error": {"code": "overloaded", "message": "full"}}`)
	})
	_, err := c.Run(t.Context(), api.RunRequest{Code: "1"}, client.Pin(api.GVisor))
	got, ok := errors.AsType[*api.Error](err)
	if !ok || *got != (api.Error{Code: api.CodeOverloaded, Message: "full", RetryAfter: 3 * time.Second}) {
		t.Fatalf("got %#v", err)
	}
}

func TestAnotherServersAnswerIsAnError(t *testing.T) {
	for name, answer := range map[string]struct {
		status int
		body   string
	}{
		"a proxy's page": {502, "<h1>\x1b[2JBad gateway</h1>"},
		"other JSON":     {404, `{"error": "no"}`},
		"a home page":    {200, "<html>"},
		"an empty reply": {200, "{}"},
		"a redirect":     {307, ""},
	} {
		c := answering(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/elsewhere" {
				t.Error("the key followed a redirect")
			}
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(answer.status)
			_, _ = io.WriteString(w, answer.body)
		})
		_, err := c.Run(t.Context(), api.RunRequest{Code: "1"})
		if err == nil || api.CodeOf(err) != "" || strings.Contains(err.Error(), "\x1b") {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

func TestANameStaysOnePathSegment(t *testing.T) {
	c := answering(t, func(w http.ResponseWriter, r *http.Request) {
		if r.RequestURI != "/behind/proxy/admin/tenants/a%3Fb%23c" {
			t.Errorf("got a request for %s", r.RequestURI)
		}
		w.WriteHeader(http.StatusNoContent)
	})
	if err := c.DeleteTenant(t.Context(), "a?b#c"); err != nil {
		t.Error(err)
	}
	for _, name := range []string{"", ".", "..", "../keys/k"} {
		if err := c.DeleteTenant(t.Context(), name); api.CodeOf(err) != api.CodeInvalidRequest {
			t.Errorf("%q gave %v", name, err)
		}
	}
}

func TestEndingTheContextHangsUp(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	c := answering(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		cancel()
		<-r.Context().Done()
	})
	if _, err := c.Run(ctx, api.RunRequest{Code: "1"}); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
}

func TestAStreamEndsOnlyWithItsLastEvent(t *testing.T) {
	const start = ": heartbeat\n\nevent: novel\ndata: 1\n\nevent: stdout\r\ndata: {\"text\":\"a\"}\r\n\r\n"
	for end, want := range map[string]string{
		"event: done\ndata: {\"status\":\"ok\"}\n\n":                                    "",
		"event: error\ndata: {\"error\":{\"code\":\"internal\",\"message\":\"m\"}}\n\n": "internal: m",
		"event: done\ndata: {\"status\":\"ok\"}\n":                                      "unexpected EOF",
		"event: done\ndata: {}\n\n":                                                     "empty",
		"event: error\ndata: {}\n\n":                                                    "empty",
		"":                                                                              "unexpected EOF",
	} {
		c := answering(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			_, _ = io.WriteString(w, start+end)
		})
		var seen []string
		reply, err := c.Stream(t.Context(), api.RunRequest{Code: "1"}, func(e api.Event) error {
			seen = append(seen, string(e.Kind), e.Text)
			return nil
		})
		if strings.Join(seen, " ") != "stdout a" || (reply != nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %q, %+v, %v", end, seen, reply, err)
		}
	}
}

func TestAFilesPathSurvivesAProxyThatTidiesPaths(t *testing.T) {
	for path, want := range map[string]string{"a//./b?#/": "/a/b%3F%23", "/tmp/é": "/%2Ftmp/%C3%A9", ".": "", "a/../../b": "refused", "/": "refused"} {
		c := answering(t, func(_ http.ResponseWriter, r *http.Request) {
			if r.RequestURI != "/behind/proxy/sessions/s/files"+want {
				t.Errorf("%q asked for %s", path, r.RequestURI)
			}
		})
		if err := c.RemoveFile(t.Context(), "s", path); (err != nil) != (want == "refused") {
			t.Errorf("%q gave %v", path, err)
		}
	}
}
