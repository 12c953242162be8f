package egress

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"
)

var stars = strings.Repeat("*", len(value))

func basic(login string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(login)) }

// witness serves mirror, and gives each request as the server saw it.
func (r *rig) witness(wheres ...string) <-chan *http.Request {
	seen := make(chan *http.Request, 16)
	for _, where := range wheres {
		r.web(where, func(w http.ResponseWriter, req *http.Request) {
			seen <- req
			mirror(w, req)
		})
	}
	return seen
}

func TestAPlaceholderIsSwappedOnlyInHeadersToItsHosts(t *testing.T) {
	p := withSecret(allow("*.test"), "api.test")
	p.Secrets = append(p.Secrets, Secret{Name: "OTHER", Hosts: []string{"other.test"}, Value: hide("another value")})
	r := setUp(t, Options{}, p)
	seen, ph := r.witness("api.test:443", "other.test:443", "plain.test:443"), r.placeholder

	reply := r.get("https://api.test/"+ph, "Authorization", "Bearer "+ph, "Cookie", "a="+ph+"; b="+ph)
	got := <-seen
	is(t, got.Header.Get("Authorization")+" "+got.Header.Get("Cookie"), "Bearer "+value+" a="+value+"; b="+value)
	is(t, reply.body, "GET api.test /"+ph+" Bearer "+stars+" ")
	is(t, reply.ContentLength, int64(len(reply.body)))

	posted := sure(r.client().Post("https://api.test/", "", strings.NewReader(ph))) //nolint:bodyclose // It is, below.
	defer posted.Body.Close()
	is(t, string(sure(io.ReadAll(posted.Body))), "POST api.test /  "+ph)
	<-seen

	for _, login := range []string{"%s:", "u:%s", "me:%s", "you:%s"} {
		reply := r.get("https://api.test/", "Authorization", basic(fmt.Sprintf(login, ph)))
		is(t, (<-seen).Header.Get("Authorization"), basic(fmt.Sprintf(login, value)))
		is(t, strings.Contains(reply.body, stars), true)
	}

	strangers := NewPlaceholders([]string{"TOKEN"})["TOKEN"]
	for host, sent := range map[string]string{"other.test": ph, "plain.test": ph, "api.test": strangers} {
		reply := r.get("https://"+host, "Authorization", sent)
		is(t, (<-seen).Header.Get("Authorization"), sent)
		is(t, reply.TLS.PeerCertificates[0].CheckSignatureFrom(world.certificate) == nil, host == "plain.test")
	}
}

func TestPlainHTTPGetsASecretOnlyAtAPrivateHost(t *testing.T) {
	r := setUp(t, Options{}, withSecret(Policy{Allow: []string{"*.test"}, AllowPrivate: []string{"lan.test"}}, "*.test"))
	seen := r.witness("api.test:80", "lan.test:80")
	r.refused(r.get("http://api.test/", "X-Key", r.placeholder), "api.test:80", secretNeedsTLS)
	r.refused(r.connect("api.test:80").send("GET / HTTP/1.1\r\nAuthorization: "+basic("u:"+r.placeholder)+"\r\n\r\n").reply(), "api.test:80", secretNeedsTLS)
	is(t, len(seen), 0)
	is(t, r.get("http://api.test/").StatusCode, 200)
	<-seen
	is(t, r.connect("lan.test:80").send("GET / HTTP/1.1\r\nAuthorization: "+r.placeholder+"\r\n\r\n").reply().body, "GET lan.test:80 / "+stars+" ")
	is(t, (<-seen).Header.Get("Authorization"), value)
}

func TestTheServerIsVerified(t *testing.T) {
	r := setUp(t, Options{}, withSecret(allow("api.test"), "api.test"))
	for _, config := range []*tls.Config{certified(world, "other.test"), certified(r.proxy.authority, "api.test")} {
		received := make(chan []byte)
		r.route("api.test:443", listen(t, func(conn net.Conn) {
			data, _ := io.ReadAll(tls.Server(conn, config))
			received <- data
		}))
		r.refused(r.get("https://api.test/", "Authorization", r.placeholder), "api.test:443", unverified)
		is(t, len(<-received), 0)
	}
}

func TestEachBrokeredRequestIsJudged(t *testing.T) {
	r := setUp(t, Options{}, withSecret(allow("*.test"), "api.test"))
	r.Gate.mu.Lock()
	r.proxy.reviewEvery = time.Hour
	r.Gate.mu.Unlock()
	seen := r.witness("api.test:443")
	open := func() wire {
		return wire{newStream(tls.Client(r.connect("api.test:443"), &tls.Config{ServerName: "api.test", InsecureSkipVerify: true})), t}
	}
	for head, want := range map[string]rule{
		"GET / HTTP/1.1\r\nHost: other.test": hostMismatch, "GET http://api.test/ HTTP/1.1": hostMismatch, "TRACE / HTTP/1.1": unmaskable,
		"GET / HTTP/1.1\r\nConnection: upgrade\r\nUpgrade: websocket": unmaskable,
	} {
		r.refused(open().send(head+"\r\n\r\n").reply(), "api.test:443", want)
	}
	is(t, len(seen), 0)

	w := open()
	for _, want := range []string{value, "its next value", r.placeholder} {
		w.send("GET / HTTP/1.1\r\nAuthorization: " + r.placeholder + "\r\nRange: bytes=0-3\r\nAccept-Encoding: br\r\n\r\n").reply()
		got := (<-seen).Header
		is(t, got.Get("Authorization"), want)
		if want == value {
			is(t, got.Get("Range")+got.Get("Accept-Encoding"), "identity")
			r.with(func() {
				r.now.Secrets = []Secret{{Name: "TOKEN", Hosts: []string{"api.test"}, Value: hide("its next value")}}
			})
		} else {
			r.with(func() { r.now.Secrets = nil })
		}
	}
}

func TestAHostsSecretsAreBounded(t *testing.T) {
	p := allow("api.test")
	for range maxHostSecrets + 1 {
		p = withSecret(p, "api.test")
	}
	r := setUp(t, Options{}, p)
	r.refused(r.ask("GET https://api.test/ HTTP/1.1"), "api.test:443", unmaskable)
}

func TestASandboxsRequestsShareTheFormsOfItsSecrets(t *testing.T) {
	r := setUp(t, Options{}, withSecret(allow("api.test"), "api.test"))
	to, _ := parseTarget("api.test", 443)
	granted, _ := r.judge(to)
	firstForm := func() *byte {
		x := &exchange{link: &link{gate: r.Gate}, request: &request{Request: sure(http.NewRequest(http.MethodGet, "/", nil))}}
		_, _ = x.broker(granted, true)
		return &x.mask.forms[0][0]
	}
	first := firstForm()
	is(t, firstForm(), first)
	for i := range maxFormSets {
		r.forms.of(hide(fmt.Sprint("replaced-", i)))
	}
	is(t, len(r.forms.sets) <= maxFormSets, true)
}

func compressed(text string, with func(io.Writer) io.WriteCloser) string {
	var out bytes.Buffer
	w := with(&out)
	sure(io.WriteString(w, text))
	w.Close()
	return fmt.Sprintf("Content-Length: %d\r\n\r\n%s", out.Len(), &out)
}

func gzipped(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) }

func TestEveryPartOfAReplyIsMasked(t *testing.T) {
	const word = "plain-token-123"
	p := withSecret(allow("api.test"), "api.test")
	p.Secrets = append(p.Secrets, Secret{Name: "WORD", Hosts: []string{"api.test"}, Value: hide(word)})
	r := setUp(t, Options{}, p)
	r.verbatim("api.test:80", fmt.Sprintf("HTTP/1.1 103 %[1]s\r\nLink: %[1]s\r\n\r\nHTTP/1.1 401 no %[1]s\r\nX: <%[1]s>\r\nX-%[2]s: 1\r\nTransfer-Encoding: chunked\r\n\r\n"+
		"5\r\n%[3]s\r\n%[4]x\r\n%[5]s\r\n0\r\nT: %[1]s\r\n\r\n", value, word, value[:5], len(value)-5, value[5:]))
	w := r.wire().send("GET http://api.test/ HTTP/1.1\r\n\r\n")
	w.expect("HTTP/1.1 103 " + stars + "\r\nLink: " + stars + "\r\n\r\n")
	reply := w.reply()
	is(t, fmt.Sprint(reply.Status, reply.Header, reply.body, reply.Trailer), fmt.Sprintf("401 no %smap[X:[<%[1]s>]]%[1]smap[T:[%[1]s]]", stars))

	for encoding, with := range map[string]func(io.Writer) io.WriteCloser{"GZIP": gzipped, "deflate": func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) }} {
		r.verbatim("api.test:80", "HTTP/1.1 200 OK\r\nContent-Encoding: "+encoding+"\r\n"+compressed("a "+value, with))
		reply := r.get("http://api.test/")
		is(t, reply.Header.Get("Content-Encoding")+reply.body, "a "+stars)
	}
	for _, head := range []string{"200 OK\r\nContent-Encoding: br", "200 OK\r\nContent-Encoding: gzip\r\nContent-Encoding: gzip", "200 OK\r\nContent-Encoding: gzip", "206 Part"} {
		r.verbatim("api.test:80", "HTTP/1.1 "+head+"\r\n\r\n"+value)
		r.refused(r.get("http://api.test/"), "api.test:80", unmaskable)
	}

	r.verbatim("api.test:80", "HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\ncut: "+value[:9])
	is(t, strings.Contains(r.wire().send("GET http://api.test/ HTTP/1.1\r\n\r\n").rest(), value[:3]), false)
}

func TestABombCountsAtItsFullSize(t *testing.T) {
	r := setUp(t, Options{Limits: Limits{Bytes: 1 << 20}}, withSecret(allow("api.test"), "api.test"))
	r.verbatim("api.test:80", "HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n"+compressed(strings.Repeat("0", 4<<20), gzipped))
	is(t, len(r.wire().send("GET http://api.test/ HTTP/1.1\r\n\r\n").rest()) <= 1<<20, true)
	r.denied("api.test:80", byteLimit)
}

func TestEventsStreamUntilTheirSecretIsDeleted(t *testing.T) {
	for _, encoding := range []string{"identity", "gzip"} {
		r := setUp(t, Options{}, withSecret(allow("api.test"), "api.test"))
		next := make(chan string, 1)
		r.web("api.test:443", func(w http.ResponseWriter, req *http.Request) {
			w.Header().Set("Content-Encoding", encoding)
			zipped := gzip.NewWriter(w)
			for {
				select {
				case event := <-next:
					if encoding == "gzip" {
						_, _ = io.WriteString(zipped, event)
						zipped.Flush()
					} else {
						_, _ = io.WriteString(w, event)
					}
					_ = http.NewResponseController(w).Flush()
				case <-req.Context().Done():
					return
				}
			}
		})
		next <- "data: " + value[:5] + "\n"
		reply := sure(r.client().Get("https://" + r.placeholder + "@api.test/")) //nolint:bodyclose // It is, below.
		defer reply.Body.Close()
		events := bufio.NewReader(reply.Body)
		is(t, sure(events.ReadString('\n')), "data: "+value[:5]+"\n")
		next <- "data: " + value + "\n"
		is(t, sure(events.ReadString('\n')), "data: "+stars+"\n")
		r.with(func() { r.now.Secrets = nil })
		if _, err := io.ReadAll(events); err == nil {
			t.Error("the stream ended as if it were whole")
		}
		r.denied("api.test:443", policyEnded)
	}
}

func TestAnIndexIsReachedWithTheOperatorsLogin(t *testing.T) {
	hosts := []string{"index.internal"}
	r := setUp(t, Options{}, Policy{Allow: hosts, AllowPrivate: hosts, Secrets: []Secret{sure(Credential(hosts, "ci", "password"))}})
	r.name("index.internal", "10.0.0.1")
	seen := r.witness("index.internal:443")
	is(t, r.get("https://index.internal/password").body, "GET index.internal /password Basic **************** ")
	is(t, (<-seen).Header.Get("Authorization"), basic("ci:password"))
	r.ask("PUT https://index.internal/ HTTP/1.1")
	is(t, (<-seen).Header.Get("Authorization"), "")

	wiring := r.proxy.Open(Grant{Policy: r.grant.Policy}).Wiring()
	is(t, string(wiring.CA), string(r.proxy.authority.pem))
	is(t, len(r.proxy.Open(Grant{Policy: func() (Policy, error) { return allow("a.test"), nil }}).Wiring().CA), 0)
}
