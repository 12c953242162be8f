// Package mcprelay serves MCP on a pair of streams, with the tools of a server's /mcp.
package mcprelay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rung/rung/api"
	"github.com/rung/rung/client"
)

// goodbyeTimeout bounds the ending of the session, which would expire anyway.
const goodbyeTimeout = time.Minute

// Relay is one conversation. It keeps an MCP session with the server, whatever version its own client speaks.
type Relay struct {
	Version string
	// Call runs body with a client of the server.
	Call func(body func(*client.Client) error) error

	mu      sync.Mutex
	session client.MCPSession
}

// Serve answers until in or ctx ends, and then ends the session. It fails at once if the server doesn't answer.
func (r *Relay) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	if _, err := r.open(ctx, ""); err != nil {
		return err
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "rung", Title: "Rung", Version: r.Version}, &mcp.ServerOptions{
		Instructions: r.session.Instructions, Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
	})
	// The SDK waits for the calls under way before it ends, so they must be stopped.
	alive, stop := context.WithCancel(ctx)
	defer stop()
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(alive, cancel)()
			switch req := req.(type) {
			case *mcp.ListToolsRequest:
				return r.listTools(ctx)
			case *mcp.CallToolRequest:
				return r.callTool(ctx, req.Params), nil
			}
			return next(ctx, method, req)
		}
	})
	err := server.Run(ctx, &mcp.IOTransport{Reader: input{in, stop}, Writer: output{out}})
	if ctx.Err() != nil || errors.Is(err, io.EOF) {
		err = nil
	}
	goodbye, cancel := context.WithTimeout(context.WithoutCancel(ctx), goodbyeTimeout)
	defer cancel()
	if failed := r.Call(func(c *client.Client) error { return c.EndMCP(goodbye, r.session.ID) }); failed != nil {
		err = errors.Join(err, fmt.Errorf("the sandbox is left to expire: %w", failed))
	}
	return err
}

// open gives the session's id, after starting another if it is still the one that is stale.
func (r *Relay) open(ctx context.Context, stale string) (string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.session.ID != stale {
		return r.session.ID, nil
	}
	err := r.Call(func(c *client.Client) error {
		session, err := c.OpenMCP(ctx)
		if err == nil {
			r.session = session
		}
		return err
	})
	return r.session.ID, err
}

// forward makes a call. A server whose keys have changed no longer knows the session, and has then done nothing.
func (r *Relay) forward(ctx context.Context, method string, params, result any) (err error) {
	session := ""
	for range 2 {
		if session, err = r.open(ctx, session); err != nil {
			break
		}
		err = r.Call(func(c *client.Client) error { return c.CallMCP(ctx, session, method, params, result) })
		if api.CodeOf(err) != api.CodeNotFound {
			break
		}
	}
	return err
}

func (r *Relay) listTools(ctx context.Context) (mcp.Result, error) {
	list := &mcp.ListToolsResult{}
	if err := r.forward(ctx, "tools/list", struct{}{}, list); err != nil {
		return nil, err
	}
	list.CacheScope = "private"
	return list, nil
}

// callTool tells even a failure to reach the server as a result, so that the model can tell its user.
func (r *Relay) callTool(ctx context.Context, params *mcp.CallToolParamsRaw) mcp.Result {
	result := &mcp.CallToolResult{}
	if err := r.forward(ctx, "tools/call", &mcp.CallToolParamsRaw{Name: params.Name, Arguments: params.Arguments}, result); err != nil {
		result = &mcp.CallToolResult{}
		result.SetError(fmt.Errorf("the call to Rung failed: %w", err))
	}
	return result
}

// input tells when it has ended.
type input struct {
	io.Reader
	ended func()
}

func (i input) Read(p []byte) (int, error) {
	n, err := i.Reader.Read(p)
	if err != nil {
		i.ended()
	}
	return n, err
}

func (input) Close() error { return nil }

type output struct{ io.Writer }

func (output) Close() error { return nil }
