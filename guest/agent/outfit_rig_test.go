package agent_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/tiers/tiertest"
)

// archive makes a tar of files. Content that starts with "->" makes a link.
func archive(files map[string]string) *bytes.Buffer {
	var packed bytes.Buffer
	w := tar.NewWriter(&packed)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		header := &tar.Header{Name: name, Mode: 0o777, Size: int64(len(files[name])), ModTime: time.Unix(1e9, 0)}
		if target, ok := strings.CutPrefix(files[name], "->"); ok {
			header.Typeflag, header.Linkname, header.Size = tar.TypeSymlink, target, 0
		}
		_ = w.WriteHeader(header)
		_, _ = io.WriteString(w, files[name][:header.Size])
	}
	w.Close()
	return &packed
}

// site is a small web, with a git repository, a Python index and an npm registry.
func site() http.Handler {
	mux := http.NewServeMux()
	for path, text := range map[string]string{
		"/hello":          "hello",
		"/repo/info/refs": strings.Repeat("a", 40) + "\trefs/heads/main\n",
		"/simple/tiny/":   `<a href="/tiny-1-py3-none-any.whl">tiny</a>`,
		"/npm/tiny":       `{"name":"tiny","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":{"name":"tiny","version":"1.0.0","dist":{"tarball":"https://example.com/tiny.tgz"}}}}`,
	} {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) })
	}
	mux.HandleFunc("/tiny-1-py3-none-any.whl", func(w http.ResponseWriter, _ *http.Request) {
		wheel := zip.NewWriter(w)
		defer wheel.Close()
		for name, text := range map[string]string{
			"tiny.py": "print('from pip')", "tiny-1.dist-info/RECORD": "",
			"tiny-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n",
			"tiny-1.dist-info/WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
		} {
			file, _ := wheel.Create(name)
			_, _ = io.WriteString(file, text)
		}
	})
	mux.HandleFunc("/tiny.tgz", func(w http.ResponseWriter, _ *http.Request) {
		packed := gzip.NewWriter(w)
		defer packed.Close()
		_, _ = archive(map[string]string{"p/package.json": `{"name":"tiny","version":"1.0.0"}`, "p/index.js": "console.log('from npm')"}).WriteTo(packed)
	})
	mux.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write(body)
	})
	random := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(random)
	mux.HandleFunc("/mib/{count}", func(w http.ResponseWriter, r *http.Request) {
		count, _ := strconv.Atoi(r.PathValue("count"))
		w.Header().Set("Content-Length", strconv.Itoa(count<<20))
		for range count {
			_, _ = w.Write(random)
		}
	})
	return mux
}

// arrivals is a listener that is handed its connections.
type arrivals struct {
	conns chan net.Conn
	ctx   context.Context
}

func (l arrivals) Close() error   { return nil }
func (l arrivals) Addr() net.Addr { return &net.TCPAddr{} }

func (l arrivals) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.ctx.Done():
		return nil, net.ErrClosed
	}
}

// tinyProxy serves site as example.com and as localhost:7001, and refuses all else. It dials only its own two servers.
func tinyProxy(t testing.TB) tiers.Wiring {
	plain, secure := httptest.NewServer(site()), httptest.NewTLSServer(site())
	t.Cleanup(plain.Close)
	t.Cleanup(secure.Close)
	servers := map[string]*httptest.Server{"example.com:80": plain, "localhost:7001": plain, "example.com:443": secure}
	forward := &httputil.ReverseProxy{Transport: plain.Client().Transport, Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Host = plain.Listener.Addr().String()
	}}
	serve := func(w http.ResponseWriter, r *http.Request) {
		server := servers[r.URL.Hostname()+":"+cmp.Or(r.URL.Port(), "80")]
		switch {
		case r.URL.Path == "/broken":
			conn, _, _ := http.NewResponseController(w).Hijack()
			_, _ = io.WriteString(conn, "HTTP/1.0 200 OK\r\n\r\nhalf")
			conn.(interface{ Abort() }).Abort()
		case server == nil:
			w.Header().Set("Connection", "close")
			http.Error(w, r.URL.Host+" is refused", http.StatusForbidden)
		case r.Method == http.MethodConnect:
			conn, _, _ := http.NewResponseController(w).Hijack()
			splice(conn, server.Listener.Addr().String())
		default:
			forward.ServeHTTP(w, r)
		}
	}
	in := arrivals{make(chan net.Conn), t.Context()}
	go func() {
		_ = (&http.Server{Handler: http.HandlerFunc(serve), ErrorLog: log.New(io.Discard, "", 0)}).Serve(in)
	}()
	return tiers.Wiring{
		Env: map[string]string{"TOKEN": "placeholder"},
		CA:  pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}),
		Serve: func(conn net.Conn) {
			select {
			case in.conns <- conn:
			case <-in.ctx.Done():
				conn.Close()
			}
		},
	}
}

func splice(conn net.Conn, address string) {
	defer conn.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, conn)
	}()
	_, _ = io.CopyBuffer(conn, struct{ io.Reader }{server}, make([]byte, 256<<10))
}

// outfittable is a sandbox that takes many executions.
type outfittable struct {
	tiers.Sandbox
	tiers.Outfitter
}

func acquire(t testing.TB, tier tiers.Tier) outfittable {
	spec, _ := tiertest.Prepare(api.RunRequest{Limits: api.Limits{CPUs: 2}})
	sandbox, err := tier.Acquire(t.Context(), spec)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(sandbox.Release)
	return outfittable{sandbox, sandbox.(tiers.Outfitter)}
}

// prints checks that a program succeeds, and what it prints.
func (s outfittable) prints(t testing.TB, request api.RunRequest, want string) {
	t.Helper()
	_, program := tiertest.Prepare(request)
	sink := tiers.NewCollector(1 << 16)
	outcome, err := s.Exec(t.Context(), program, sink)
	if err != nil {
		t.Fatal(err)
	}
	if got := sink.Reply(outcome); got.Status != api.StatusOK || got.Stdout != want {
		t.Errorf("%s\nprinted %q, not %q, and ended as %s: %s", request.Code, got.Stdout, want, got.Status, got.Stderr)
	}
}
