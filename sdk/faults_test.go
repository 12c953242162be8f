package sdk

import (
	"bytes"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/rung/rung/api"
)

// faults does what a sound server can't be made to do. A client's URL is
// FAULTS_URL/FAULT/NAME, and GET FAULTS_URL/seen/NAME gives the bodies that it sent.
// TLS_URL is the real server, behind a proxy with a path.
type faults struct {
	plain, secure *httptest.Server
	ca            string

	mu   sync.Mutex
	seen map[string][]string
}

func newFaults(t *testing.T, server string) *faults {
	f := &faults{seen: map[string][]string{}, ca: filepath.Join(t.TempDir(), "ca.pem")}
	mux := http.NewServeMux()
	mux.HandleFunc("/{fault}/{name}/", f.misbehave)
	mux.HandleFunc("GET /{fault}/{name}/sessions/{id}", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(api.Session{ID: "ses_fake"})
	})
	mux.HandleFunc("GET /seen/{name}", func(w http.ResponseWriter, r *http.Request) {
		f.mu.Lock()
		defer f.mu.Unlock()
		_ = json.NewEncoder(w).Encode(f.seen[r.PathValue("name")])
	})
	f.plain = httptest.NewServer(mux)
	f.secure = httptest.NewTLSServer(http.StripPrefix("/rung", buffering(httputil.NewSingleHostReverseProxy(must(url.Parse(server))))))
	t.Cleanup(f.plain.Close)
	t.Cleanup(f.secure.Close)
	must(0, os.WriteFile(f.ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: f.secure.Certificate().Raw}), 0o600))
	return f
}

// buffering reads a request's body first. Go's server closes it when the reply
// begins, and a proxy that has yet to read its end would then cut the reply short.
func buffering(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, r)
	})
}

func (f *faults) env() []string {
	return []string{"FAULTS_URL=" + f.plain.URL, "TLS_URL=" + f.secure.URL + "/rung/", "SSL_CERT_FILE=" + f.ca, "NODE_EXTRA_CA_CERTS=" + f.ca}
}

func (f *faults) misbehave(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	f.mu.Lock()
	f.seen[r.PathValue("name")] = append(f.seen[r.PathValue("name")], string(body))
	f.mu.Unlock()

	w.Header().Set("X-Request-Id", "req_fake")
	w.Header().Set("Retry-After", "7")
	streamed := r.Header.Get("Accept") == "text/event-stream"
	if streamed {
		w.Header().Set("Content-Type", "text/event-stream")
	}
	// Each byte goes by itself, so that lines and characters are split.
	trickle := func(text string) {
		for i := range len(text) {
			_, _ = w.Write([]byte{text[i]})
			_ = http.NewResponseController(w).Flush()
		}
	}
	const output = "event: stdout\r\ndata: {\"text\": \"é😀\", \"later\": 1}\r\n\r\n"
	refusal := func(code string) string { return fmt.Sprintf(`{"error": {"code": %q, "message": "no"}}`, code) }
	reply := strings.ReplaceAll(string(must(json.Marshal(api.RunReply{Status: api.StatusOK}))), "{", `{"later": [1],`)

	switch fault := r.PathValue("fault"); {
	case fault == "proxy":
		http.Error(w, "<h1>"+r.Header.Get("Authorization"), http.StatusServiceUnavailable)
	case strings.HasSuffix(r.URL.Path, "/run/batch"):
		const line = `  {"index": 1, "error": {"code": "internal", "message": "é😀"}}` + "\n"
		w.Header().Set("Content-Type", "application/x-ndjson")
		if trickle(line); fault == "twice" {
			trickle(line)
		} else if fault == "cut" {
			panic(http.ErrAbortHandler)
		}
	case fault == "later" && streamed:
		trickle(": heartbeat\n\nevent: later\ndata: ?\n\n" + output + "event: done\ndata: " + reply + "\n\n")
	case fault == "later":
		trickle(reply)
	case fault == "short":
		trickle(output + "event: done\ndata: {")
	case fault == "cut" && streamed:
		trickle(output)
		panic(http.ErrAbortHandler)
	case fault == "cut" && r.Method == http.MethodGet:
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("Content-Length", "100")
		trickle("a part")
	case fault == "cut":
		panic(http.ErrAbortHandler)
	case streamed:
		trickle(output + "event: error\ndata: " + refusal(fault) + "\n\n")
	default:
		http.Error(w, refusal(fault), http.StatusServiceUnavailable)
	}
}
