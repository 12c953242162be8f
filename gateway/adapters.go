package gateway

import (
	"github.com/rung/rung/gateway/compat"
)

// adapters makes each protocol's adapter, by where it is mounted. The mount's
// last segment is the protocol's name in the audit.
var adapters = map[string]func(*compat.Service) compat.Adapter{}
