package egress

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/rung/rung/tiers/tiertest"
)

func TestMain(m *testing.M) {
	code := m.Run()
	for deadline := time.Now().Add(tiertest.Patience); code == 0 && goleak.Find() != nil; {
		if time.Now().After(deadline) {
			log.Fatal(goleak.Find())
		}
	}
	os.Exit(code)
}

const value = "sk-Live/4f+9Zq=x&7Tb_Wm2"

// world is the CA of the tests' servers.
var world = sure(newAuthority(masterKey(hide("the world's"))))

// rig is a gate on a loopback listener, in a network of its own: names and
// addresses lead to the test's servers, and nothing else is ever dialled.
type rig struct {
	t *testing.T
	*Gate
	address     string
	placeholder string

	mu        sync.Mutex
	now       Policy
	policyErr error
	names     map[string][]netip.Addr
	servers   map[string]string
	lookups   []string
	dials     []string
	log       bytes.Buffer
}

func setUp(t *testing.T, o Options, p Policy) *rig {
	r := &rig{t: t, now: p, names: map[string][]netip.Addr{}, servers: map[string]string{}}
	o.Resolver, o.Dial, o.RootCAs = r, r.dial, x509.NewCertPool()
	o.RootCAs.AddCert(world.certificate)
	o.Log = slog.New(slog.NewTextHandler(r, &slog.HandlerOptions{Level: slog.LevelDebug}))
	o.Limits = o.Limits.or(Limits{Handshake: tiertest.Patience})
	proxy := sure(New(o))
	proxy.reviewEvery = 10 * time.Millisecond
	proxy.local.interfaces = func() ([]net.Addr, error) {
		return []net.Addr{&net.IPNet{IP: net.ParseIP("198.51.100.7"), Mask: net.CIDRMask(24, 32)}}, nil
	}
	r.Gate = proxy.Open(Grant{ID: "run_1", Tenant: "acme", Placeholders: NewPlaceholders([]string{"TOKEN"}), Policy: func() (Policy, error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.now, r.policyErr
	}})
	wiring := r.Wiring()
	r.address, r.placeholder = listen(t, wiring.Serve), wiring.Env["TOKEN"]
	t.Cleanup(func() {
		r.Close()
		r.with(func() {
			if strings.Contains(r.log.String(), value) {
				t.Errorf("the log holds the secret:\n%s", &r.log)
			}
		})
	})
	return r
}

func allow(hosts ...string) Policy { return Policy{Allow: hosts} }

func withSecret(p Policy, hosts ...string) Policy {
	p.Secrets = append(p.Secrets, Secret{Name: "TOKEN", Hosts: hosts, Value: hide(value)})
	return p
}

func (r *rig) with(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

func (r *rig) Write(p []byte) (n int, err error) {
	r.with(func() { n, err = r.log.Write(p) })
	return n, err
}

func (r *rig) LookupNetIP(_ context.Context, _, host string) (found []netip.Addr, _ error) {
	r.with(func() { r.lookups, found = append(r.lookups, host), r.names[host] })
	if found == nil {
		return nil, &net.DNSError{Err: "no such host", Name: host, IsNotFound: true}
	}
	return found, nil
}

func (r *rig) dial(ctx context.Context, network, address string) (net.Conn, error) {
	var listener string
	r.with(func() { r.dials, listener = append(r.dials, address), r.servers[address] })
	if listener == "" {
		return nil, syscall.ECONNREFUSED
	}
	return new(net.Dialer).DialContext(ctx, network, listener)
}

func (r *rig) name(host string, addresses ...string) {
	var all []netip.Addr
	for _, a := range addresses {
		all = append(all, netip.MustParseAddr(a))
	}
	r.with(func() { r.names[host] = all })
}

// route makes host:port lead to a listener. A name that has no address is given a public one.
func (r *rig) route(where, listener string) {
	to, _ := parseTarget(where, 0)
	r.with(func() {
		address, literal := to.literal()
		if !literal && r.names[to.host] == nil {
			r.names[to.host] = []netip.Addr{netip.AddrFrom4([4]byte{203, 0, 113, byte(len(r.names) + 1)})}
		}
		if !literal {
			address = r.names[to.host][0]
		}
		r.servers[netip.AddrPortFrom(address, to.port).String()] = listener
	})
}

func listen(t *testing.T, serve func(net.Conn)) string {
	listener := sure(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				serve(conn)
			}()
		}
	}()
	return listener.Addr().String()
}

func certified(by *authority, host string) *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{*sure(by.leaf(target{host: host}))}}
}

// web serves HTTP at host:port, over TLS if the port ends in 443.
func (r *rig) web(where string, handler http.HandlerFunc) {
	listener := sure(net.Listen("tcp", "127.0.0.1:0"))
	r.route(where, listener.Addr().String())
	if host, port, _ := net.SplitHostPort(where); strings.HasSuffix(port, "443") {
		listener = tls.NewListener(listener, certified(world, host))
	}
	server := &http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0)}
	go func() { _ = server.Serve(listener) }()
	r.t.Cleanup(func() { server.Close() })
}

func echo(conn net.Conn) { _, _ = io.Copy(conn, conn) }

// mirror answers with what it was asked.
func mirror(w http.ResponseWriter, r *http.Request) {
	fmt.Fprintf(w, "%s %s %s %s %s", r.Method, r.Host, r.RequestURI, r.Header.Get("Authorization"), sure(io.ReadAll(r.Body)))
}

// trust is what a sandbox trusts: the image's CAs, and the gate's.
func (r *rig) trust() []byte { return slices.Concat(world.pem, r.Wiring().CA) }

func (r *rig) client() *http.Client {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(r.trust())
	transport := &http.Transport{
		Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: r.address}), TLSClientConfig: &tls.Config{RootCAs: roots}, DisableCompression: true,
	}
	r.t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport, Timeout: tiertest.Patience}
}

// fetched is a reply with its body read.
type fetched struct {
	http.Response
	body string
}

func (r *rig) get(address string, headers ...string) fetched {
	r.t.Helper()
	request := sure(http.NewRequest(http.MethodGet, address, nil))
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Add(pair[0], pair[1])
	}
	reply, err := r.client().Do(request)
	if err != nil {
		r.t.Fatal(err)
	}
	defer reply.Body.Close()
	body := sure(io.ReadAll(reply.Body))
	return fetched{*reply, string(body)}
}

// wire is a program's raw connection to its proxy.
type wire struct {
	*stream
	t *testing.T
}

func (r *rig) wire() wire {
	conn := sure(net.Dial("tcp", r.address))
	_ = conn.SetDeadline(time.Now().Add(tiertest.Patience))
	r.t.Cleanup(func() { conn.Close() })
	return wire{newStream(conn), r.t}
}

func (r *rig) connect(where string) wire {
	r.t.Helper()
	w := r.wire()
	w.send("CONNECT " + where + " HTTP/1.1\r\n\r\n")
	w.expect("HTTP/1.1 200 Connection established\r\n\r\n")
	return w
}

func (w wire) send(text string) wire {
	sure(io.WriteString(w, text))
	return w
}

func (w wire) expect(want string) {
	w.t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(w, got); err != nil || string(got) != want {
		w.t.Fatalf("got %q, %v, want %q", got, err, want)
	}
}

func (w wire) reply() fetched { return replyOn(w.t, w.in) }

func replyOn(t *testing.T, from *bufio.Reader) fetched {
	t.Helper()
	reply, err := http.ReadResponse(from, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	body := sure(io.ReadAll(reply.Body))
	return fetched{*reply, string(body)}
}

// rest is all that arrives until the proxy ends the connection, in whichever way.
func (w wire) rest() string {
	w.t.Helper()
	data, err := io.ReadAll(w)
	if timeout, ok := err.(net.Error); ok && timeout.Timeout() { //nolint:errorlint // It isn't wrapped.
		w.t.Fatal("the connection was never ended")
	}
	return string(data)
}

// denied checks the gate's one denial since the last check.
func (r *rig) denied(host string, want rule) {
	r.t.Helper()
	if got := r.Denials(); len(got) != 1 || got[0].Host != host || got[0].Rule != want.String() || got[0].Message == "" {
		r.t.Errorf("the denials are %+v, want %s for %s", got, want, host)
	}
}

// refused checks that the program and the gate's owner were both told.
func (r *rig) refused(reply fetched, host string, want rule) {
	r.t.Helper()
	if text := fmt.Sprintf("%s (%s): ", host, want); reply.StatusCode != rules[want].status || !strings.Contains(reply.Status, text) || !strings.Contains(reply.body, text) {
		r.t.Errorf("got %q and %q, want %q", reply.Status, reply.body, text)
	}
	if want.denies() {
		r.denied(host, want)
	}
}

// touched checks all that was looked up and dialled since the last check.
func (r *rig) touched(lookups, dials string) {
	r.t.Helper()
	var got [2]string
	r.with(func() {
		got, r.lookups, r.dials = [2]string{strings.Join(r.lookups, " "), strings.Join(r.dials, " ")}, nil, nil
	})
	if got != [2]string{lookups, dials} {
		r.t.Errorf("looked up %q and dialled %q, want %q and %q", got[0], got[1], lookups, dials)
	}
}

func is[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

func multi(first string, rest io.Reader) io.Reader {
	return io.MultiReader(strings.NewReader(first), rest)
}

func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(tiertest.Patience); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it never happened")
		}
	}
}
