package egress

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpproxy"
)

// upstream is the operator's own proxy. A nil one carries nothing.
type upstream struct {
	address, host string
	secure        bool
	// login is a header's line, or empty.
	login      Value
	takesNames bool
	choose     func(*url.URL) (*url.URL, error)
}

func newUpstream(o Options) (*upstream, error) {
	if o.Upstream == "" {
		return nil, nil
	}
	if !strings.Contains(o.Upstream, "://") {
		o.Upstream = "http://" + o.Upstream
	}
	// The error has none of the URL, which may hold a password.
	parsed, err := url.Parse(o.Upstream)
	if err != nil || parsed.Hostname() == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return nil, errors.New("the upstream proxy must be http:// or https://, then [user:password@]host[:port]")
	}
	u := &upstream{host: parsed.Hostname(), secure: parsed.Scheme == "https", login: hide(""), takesNames: o.UpstreamResolves}
	u.address = net.JoinHostPort(u.host, cmp.Or(parsed.Port(), strconv.Itoa(int(usualPort(u.secure)))))
	if user := parsed.User; user != nil {
		password, _ := user.Password()
		u.login = hide("Proxy-Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)) + "\r\n")
	}
	u.choose = (&httpproxy.Config{HTTPSProxy: u.address, NoProxy: o.NoProxy}).ProxyFunc()
	return u, nil
}

// carries reports whether host:port is neither loopback nor one of the exceptions.
func (u *upstream) carries(address string) bool {
	if u == nil {
		return false
	}
	via, err := u.choose(&url.URL{Scheme: "https", Host: address})
	return via != nil || err != nil
}

func (u *upstream) resolves(to target) bool { return u.carries(to.String()) && u.takesNames }

// connectUpstream uses CONNECT for plain HTTP too. The upstream proxy then has
// no request to route by its Host, and no error page of its own reaches the program.
func (p *Proxy) connectUpstream(ctx context.Context, where string) (net.Conn, *verdict) {
	raw, err := p.dial(ctx, "tcp", p.upstream.address)
	if err != nil {
		return nil, upstreamFailed.because("the upstream proxy can't be reached: %s", explain(err)).from(err)
	}
	keep := context.AfterFunc(ctx, func() { raw.Close() })
	conn := raw
	if p.upstream.secure {
		conn = tls.Client(raw, &tls.Config{ServerName: p.upstream.host, RootCAs: p.roots})
	}
	tunnel := newStream(conn)
	status, err := askForTunnel(tunnel, where, p.upstream.login)
	if !keep() {
		err = ctx.Err()
	}
	if err == nil && status/100 == 2 {
		return tunnel, nil
	}
	raw.Close()
	if err != nil {
		return nil, upstreamFailed.because("the upstream proxy gave no tunnel: %s", explain(err)).from(err)
	}
	return nil, upstreamFailed.because("the upstream proxy answered %d %s", status, http.StatusText(status))
}

func askForTunnel(s *stream, where string, login Value) (status int, _ error) {
	if _, err := fmt.Fprintf(s, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n%s\r\n", where, login.reveal()); err != nil {
		return 0, err
	}
	reply, err := readReply(s, &http.Request{Method: http.MethodConnect}) //nolint:bodyclose // What follows is the tunnel.
	if err != nil {
		return 0, err
	}
	return reply.StatusCode, nil
}
