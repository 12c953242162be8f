package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rung/rung/gateway/compat"
)

const (
	instructions = "These tools work in an isolated Linux sandbox, not on the user's computer. " +
		"Use them to compute, to analyse data and to try code, rather than guessing what it would give."
	// firstSessionless is the first version of the protocol that has no MCP sessions.
	firstSessionless = "2026-07-28"
)

// place is the argument that every tool has. It is offered only where there is no MCP session.
type place struct {
	Sandbox string `json:"sandbox,omitempty" jsonschema:"The handle (sbx_…) from an earlier result. Always pass it once you have one: a call without it gets a new, empty sandbox."`
}

func (p place) handle() string { return p.Sandbox }

func (a *adapter) newServer() *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "rung", Title: "Rung", Version: a.Version}, &sdk.ServerOptions{
		Instructions: instructions, Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{}},
		// The descriptions are those of one key.
		SetCacheable: func(_ context.Context, _ sdk.Request, c *sdk.Cacheable) { c.CacheScope = "private" },
	})
	reads := &sdk.ToolAnnotations{ReadOnlyHint: true, OpenWorldHint: new(false)}
	replaces := &sdk.ToolAnnotations{IdempotentHint: true, OpenWorldHint: new(false)}
	add(server, &sdk.Tool{Name: "run_code", Title: "Run code"}, (*visit).runCode)
	add(server, &sdk.Tool{Name: "run_command", Title: "Run a command"}, (*visit).runCommand)
	add(server, &sdk.Tool{Name: "read_file", Title: "Read a file", Annotations: reads}, (*visit).readFile)
	add(server, &sdk.Tool{Name: "write_file", Title: "Write a file", Annotations: replaces}, (*visit).writeFile)
	add(server, &sdk.Tool{Name: "list_files", Title: "List files", Annotations: reads}, (*visit).listFiles)
	add(server, &sdk.Tool{Name: "reset_sandbox", Title: "Start afresh", Annotations: replaces}, (*visit).reset)
	server.AddReceivingMiddleware(tailor)
	return server
}

// add makes a tool whose refusals are results, which a model gets to read.
func add[In interface{ handle() string }](server *sdk.Server, tool *sdk.Tool, do func(*visit, *sandbox, In, *answer) error) {
	sdk.AddTool(server, tool, func(ctx context.Context, _ *sdk.CallToolRequest, in In) (*sdk.CallToolResult, any, error) {
		v, out := visitOf(ctx), &answer{}
		s, err := v.sandboxFor(in.handle())
		if err == nil {
			err = do(v, s, in, out)
		}
		if errors.Is(err, context.Canceled) && v.ctx.Err() != nil {
			out.failed = true
			out.note("The call was interrupted.") // That is no fault to log.
		} else if err != nil {
			out.refuse(compat.Judge(v.r, err))
		}
		return out.result(s), nil, nil
	})
}

// tailor fits the answers of the one server to the request's key and MCP session.
func tailor(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, req sdk.Request) (result sdk.Result, err error) {
		v := visitOf(ctx)
		// This is the SDK's goroutine, where a panic would end the process.
		defer func() {
			if cause := recover(); cause != nil {
				result, err = nil, compat.Judge(v.r, fmt.Errorf("panic: %v\n%s", cause, debug.Stack()))
			}
		}()
		if call, ok := req.(*sdk.CallToolRequest); ok && call.Params != nil {
			call.Params.Arguments = withoutNulls(call.Params.Arguments)
		}
		if result, err = next(ctx, method, req); err != nil {
			return nil, err
		}
		switch result := result.(type) {
		case *sdk.ListToolsResult:
			result.Tools = v.describe(result.Tools)
		case *sdk.DiscoverResult:
			// A client that has the choice then opens an MCP session, and state doesn't rest on a model's care with handles.
			if !v.handlesOnly {
				result.SupportedVersions = slices.DeleteFunc(slices.Clone(result.SupportedVersions), func(version string) bool { return version >= firstSessionless })
			}
		}
		return result, nil
	}
}

// withoutNulls leaves out the arguments that are null, which is how many models leave one unset.
func withoutNulls(arguments json.RawMessage) json.RawMessage {
	var named map[string]json.RawMessage
	if json.Unmarshal(arguments, &named) != nil || named == nil {
		return arguments // The SDK says what is wrong with them.
	}
	maps.DeleteFunc(named, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
	arguments, _ = json.Marshal(named) // It was just read as JSON.
	return arguments
}

// describe copies the tools, which all requests share.
func (v *visit) describe(shared []*sdk.Tool) (tools []*sdk.Tool) {
	descriptions := v.descriptions()
	for _, original := range shared {
		tool := *original
		tool.Description = descriptions[tool.Name]
		if v.conversation != "" {
			schema := *tool.InputSchema.(*jsonschema.Schema)
			schema.Properties = maps.Clone(schema.Properties)
			delete(schema.Properties, "sandbox")
			tool.InputSchema = &schema
		}
		tools = append(tools, &tool)
	}
	return tools
}
