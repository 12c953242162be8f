package client

import (
	"context"
	"fmt"
	"net/http"

	"github.com/rung/rung/api"
)

// RunOption changes one call that takes an API key.
type RunOption func(http.Header)

// Pin holds a run or a new session to one rung, with no climbing. The empty tier pins nothing.
func Pin(tier api.Tier) RunOption {
	return func(h http.Header) {
		if tier != "" {
			h.Set(api.HeaderTier, string(tier))
		}
	}
}

// Run runs a program. Ending ctx cancels it on the server too.
func (c *Client) Run(ctx context.Context, request api.RunRequest, options ...RunOption) (*api.RunReply, error) {
	reply, err := call[api.RunReply](ctx, c, http.MethodPost, "/run", request, options...)
	if err == nil && reply.Status == "" {
		// Any other JSON object would pass for a run that exited with 0.
		return nil, fmt.Errorf("the reply of %s/run has no status; check the URL", c.base)
	}
	return reply, err
}

// Explain says where Run would start the request, and why. It runs nothing.
func (c *Client) Explain(ctx context.Context, request api.RunRequest, options ...RunOption) (*api.Explanation, error) {
	return call[api.Explanation](ctx, c, http.MethodPost, "/explain", request, options...)
}

// File makes an input file of any bytes.
func File(path string, data []byte) api.InputFile {
	content, encoding := api.Encode(data)
	return api.InputFile{Path: path, Content: content, Encoding: encoding}
}
