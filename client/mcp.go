package client

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"github.com/rung/rung/api"
)

const (
	mcpSessionHeader = "Mcp-Session-Id"
	// mcpVersion is the last version of the protocol that has sessions.
	mcpVersion  = "2025-11-25"
	maxMCPBytes = 16 << 20
)

// MCPSession is a conversation with the server's MCP tools.
type MCPSession struct {
	// ID is good on any node, and after a restart.
	ID string
	// Instructions tell a model what the tools are for.
	Instructions string
}

// OpenMCP starts an MCP session.
func (c *Client) OpenMCP(ctx context.Context) (MCPSession, error) {
	var result struct{ Instructions string }
	header, err := c.exchangeMCP(ctx, http.MethodPost, "", rpcCall("initialize", map[string]any{
		"protocolVersion": mcpVersion, "capabilities": struct{}{}, "clientInfo": map[string]string{"name": "rung", "version": "1"},
	}), &result)
	return MCPSession{header.Get(mcpSessionHeader), result.Instructions}, err
}

// CallMCP makes one call in an MCP session, and decodes its result. The end of ctx cancels it.
func (c *Client) CallMCP(ctx context.Context, session, method string, params, result any) error {
	_, err := c.exchangeMCP(ctx, http.MethodPost, session, rpcCall(method, params), result)
	return err
}

// EndMCP ends an MCP session, and its sandbox.
func (c *Client) EndMCP(ctx context.Context, session string) error {
	_, err := c.exchangeMCP(ctx, http.MethodDelete, session, nil, nil)
	return err
}

// rpcCall needs no id of its own, since each call has its own request.
func rpcCall(method string, params any) any {
	return map[string]any{"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
}

func (c *Client) exchangeMCP(ctx context.Context, method, session string, message, result any) (http.Header, error) {
	request, err := c.jsonRequest(ctx, method, "/mcp", message)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.key)
	request.Header.Set("Accept", "application/json, text/event-stream")
	if session != "" {
		request.Header.Set(mcpSessionHeader, session)
		request.Header.Set("Mcp-Protocol-Version", mcpVersion)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(io.LimitReader(response.Body, maxMCPBytes))
	if err != nil || result == nil && response.StatusCode == http.StatusNoContent {
		return nil, err
	}
	// Rung's stream holds comments, and then the answer as one line.
	if _, event, ok := bytes.Cut(append([]byte("\n"), data...), []byte("\ndata:")); ok {
		data, _, _ = bytes.Cut(event, []byte("\n"))
	}
	var answer struct {
		Result json.RawMessage
		Error  *struct {
			Message string
			Data    struct{ Code api.Code }
		}
	}
	switch err := json.Unmarshal(data, &answer); {
	case err != nil || answer.Error == nil && answer.Result == nil:
		return nil, fmt.Errorf("%s answered HTTP %d, with no result; check the URL, and that the server is running: %.200q", request.URL, response.StatusCode, data)
	case answer.Error != nil && answer.Error.Data.Code == "":
		return nil, &api.Error{Code: api.CodeInvalidRequest, Message: answer.Error.Message}
	case answer.Error != nil:
		return nil, &api.Error{Code: answer.Error.Data.Code, Message: answer.Error.Message}
	}
	return response.Header, json.Unmarshal(answer.Result, result)
}
