// Package client calls Rung's HTTP API.
//
// A program that ran is a reply, however it ended. A refusal is an
// [*api.Error]; any other error means that no answer came from Rung.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/rung/rung/api"
)

const (
	maxRefusalBytes = 1 << 20
	// idleConnections are kept for reuse, so that concurrent runs don't each dial.
	idleConnections = 64
)

// Client calls one server with one key. It is safe for concurrent use, sets no
// timeout beyond each call's context, and never retries or follows a redirect.
type Client struct {
	base string
	key  string
	http *http.Client
}

// Option changes a new Client.
type Option func(*Client)

// WithTransport sends requests through rt. The default one honours the
// environment's proxy settings.
func WithTransport(rt http.RoundTripper) Option {
	return func(c *Client) { c.http.Transport = rt }
}

// New makes a client for the server at baseURL, which may end in a path. Runs,
// sessions and Seal take an API key, and the other calls the admin key.
func New(baseURL, key string, options ...Option) (*Client, error) {
	u, err := url.Parse(baseURL)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || strings.ContainsAny(baseURL, "?#") {
		return nil, errors.New("the URL must look like http://host:port or https://host/path, with no user, query or fragment")
	}
	if key == "" || strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errors.New("the key must be printable ASCII, with no spaces, and not empty")
	}
	c := &Client{
		base: strings.TrimRight(baseURL, "/"),
		key:  key,
		http: &http.Client{
			Transport: &http.Transport{
				Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: idleConnections, IdleConnTimeout: 30 * time.Second,
			},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
	for _, option := range options {
		option(c)
	}
	return c, nil
}

// Close frees the client's idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// call sends body, unless it is nil, and decodes the reply as a T.
func call[T any](ctx context.Context, c *Client, method, path string, body any, options ...RunOption) (*T, error) {
	reply := new(T)
	if err := c.do(ctx, method, path, body, reply, options...); err != nil {
		return nil, err
	}
	return reply, nil
}

func (c *Client) do(ctx context.Context, method, path string, body, reply any, options ...RunOption) error {
	request, err := c.jsonRequest(ctx, method, path, body)
	if err != nil {
		return err
	}
	response, err := c.send(request, options) //nolint:bodyclose // readReply closes it.
	if err != nil {
		return err
	}
	return readReply(response, reply)
}

func (c *Client) jsonRequest(ctx context.Context, method, path string, body any) (*http.Request, error) {
	var payload bytes.Buffer
	if body != nil {
		encoder := json.NewEncoder(&payload)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, &payload)
	if err == nil && body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	return request, err
}

// send returns a response only for a success. Its body is the caller's to close.
func (c *Client) send(request *http.Request, options []RunOption) (*http.Response, error) {
	request.Header.Set("Authorization", "Bearer "+c.key)
	for _, option := range options {
		option(request.Header)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode/100 != 2 {
		defer func() { _ = response.Body.Close() }()
		return nil, refusal(response)
	}
	return response, nil
}

// readReply decodes the body into reply, unless that is nil, and closes it.
func readReply(response *http.Response, reply any) error {
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(response.Body)
	if raw, ok := reply.(*[]byte); ok {
		*raw = data
	} else if err == nil && reply != nil {
		err = json.Unmarshal(data, reply)
	}
	if err != nil {
		return fmt.Errorf("reading the reply of %s: %w", response.Request.URL, err)
	}
	return nil
}

// refusal reads an error reply, which may come from a proxy and not from Rung.
func refusal(response *http.Response) error {
	data, _ := io.ReadAll(io.LimitReader(response.Body, maxRefusalBytes))
	var reply api.ErrorReply
	if json.Unmarshal(data, &reply) != nil || reply.Error == nil || reply.Error.Code == "" {
		return fmt.Errorf("%s answered HTTP %d, and not as Rung does; check the URL: %.200q",
			response.Request.URL, response.StatusCode, data)
	}
	if seconds, err := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 31); err == nil {
		reply.Error.RetryAfter = time.Duration(seconds) * time.Second
	}
	return reply.Error
}
