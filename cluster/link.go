package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"sync/atomic"
	"time"
)

const (
	// maxCalls share one connection. Further ones open another.
	maxCalls = 128
	// callWindow is the most that waits in memory for the reader of one call.
	callWindow = 2 << 20
)

// link is the way to one peer, and what this node has learnt by using it.
type link struct {
	url       string
	transport *http.Transport
	// runs counts those of this node that are there now.
	runs atomic.Int64
	// failedAt is when a call last got no answer.
	failedAt atomic.Pointer[time.Time]
}

func (c *Cluster) newLink(peer *record) *link {
	patience := c.silence / 2
	return &link{url: peer.URL, transport: &http.Transport{
		DialContext: (&net.Dialer{Timeout: patience}).DialContext, TLSHandshakeTimeout: patience,
		TLSClientConfig: c.keys.tls(peer.serverName()), Protocols: onlyHTTP2(), HTTP2: c.http2(),
		IdleConnTimeout: time.Minute, DisableCompression: true,
	}}
}

// call makes a request, and returns the body of its answer.
func (l *link) call(ctx context.Context, method, path string, body io.Reader) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, method, l.url+path, body)
	if err != nil {
		return nil, err
	}
	resp, err := l.transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode != http.StatusOK {
		return nil, errors.Join(fmt.Errorf("it answered %s", resp.Status), resp.Body.Close())
	}
	return resp.Body, nil
}

func (l *link) fail() { l.failedAt.Store(new(time.Now())) }

func (l *link) failedWithin(span time.Duration) bool {
	at := l.failedAt.Load()
	return at != nil && time.Since(*at) < span
}

func (c *Cluster) newServer() *http.Server {
	mux := http.NewServeMux()
	mux.HandleFunc("POST "+runPath, c.serveRun)
	mux.HandleFunc("POST "+errandPath, c.serveErrand)
	mux.HandleFunc("GET "+imagePath+"{digest}", c.serveImage)
	return &http.Server{
		Handler: mux, TLSConfig: c.keys.tls(""), Protocols: onlyHTTP2(), HTTP2: c.http2(),
		ReadHeaderTimeout: c.silence, ErrorLog: slog.NewLogLogger(c.log.Handler(), slog.LevelDebug),
	}
}

// onlyHTTP2 gives each call a stream in both directions.
func onlyHTTP2() *http.Protocols {
	var protocols http.Protocols
	protocols.SetHTTP2(true)
	return &protocols
}

// http2 has either end drop a connection whose other end has been silent too long, pings and all.
func (c *Cluster) http2() *http.HTTP2Config {
	return &http.HTTP2Config{
		SendPingTimeout: c.silence / 5, PingTimeout: c.silence - c.silence/5, WriteByteTimeout: c.silence,
		// The connection's window outlasts those of all its calls, so one that isn't read stalls no other.
		MaxConcurrentStreams: maxCalls, MaxReceiveBufferPerStream: callWindow, MaxReceiveBufferPerConnection: 2 * maxCalls * callWindow,
	}
}

// listen returns a listener, and the URL by which peers reach it.
func listen(address, advertise string) (net.Listener, string, error) {
	if advertise != "" {
		u, err := url.Parse(advertise)
		if err != nil || u.Hostname() == "" || u.Port() == "" || advertise != "https://"+u.Host && advertise != "https://"+u.Host+"/" {
			return nil, "", fmt.Errorf("RUNG_ADVERTISE_URL: %.200q isn't of the form https://HOST:PORT; give the address at which peers reach RUNG_PEER_LISTEN", advertise)
		}
		advertise = "https://" + u.Host
	}
	if address == "" {
		address = "127.0.0.1:0"
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, "", fmt.Errorf("RUNG_PEER_LISTEN: %w; name one of this host's addresses, and a free port (0 picks one)", err)
	}
	if advertise != "" {
		return listener, advertise, nil
	}
	bound := listener.Addr().(*net.TCPAddr)
	host := bound.IP.String()
	if bound.IP.IsUnspecified() {
		if host, err = os.Hostname(); err != nil {
			return nil, "", errors.Join(fmt.Errorf("this host's name is unknown: %w; set RUNG_ADVERTISE_URL", err), listener.Close())
		}
	}
	return listener, "https://" + net.JoinHostPort(host, strconv.Itoa(bound.Port)), nil
}
