package gateway

import (
	"github.com/rung/rung/gateway/compat"
	"github.com/rung/rung/gateway/compat/dify"
	"github.com/rung/rung/gateway/compat/e2b"
	"github.com/rung/rung/gateway/compat/jupyter"
	"github.com/rung/rung/gateway/compat/librechat"
	"github.com/rung/rung/gateway/compat/mcp"
	"github.com/rung/rung/gateway/compat/piston"
	"github.com/rung/rung/gateway/compat/sandboxfusion"
)

// adapters makes each protocol's adapter, by where it is mounted. The mount's
// last segment is the protocol's name in the audit.
var adapters = map[string]func(*compat.Service) compat.Adapter{
	"/compat/dify":          dify.New,
	"/compat/e2b":           e2b.New,
	"/compat/jupyter":       jupyter.New,
	"/compat/librechat":     librechat.New,
	"/compat/piston":        piston.New,
	"/compat/sandboxfusion": sandboxfusion.New,
	"/mcp":                  mcp.New,
}
