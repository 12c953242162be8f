package warmpool

import (
	"cmp"

	"github.com/rung/rung/api"
	"github.com/rung/rung/guest/remote"
	"github.com/rung/rung/tiers"
)

// dataStackMB is the least memory limit for which the data stack is imported
// ahead. Below it, a program that needs only numpy would pay for all of it.
const dataStackMB = 256

// Kind is what makes one warm sandbox as good as another, on any node.
type Kind struct {
	Tier    api.Tier
	Image   string
	Runtime remote.Runtime
}

// KindOf is the kind of sandbox that serves spec on a Linux rung.
func KindOf(tier api.Tier, spec tiers.Spec) Kind {
	runtime := remote.RuntimeFor(spec)
	// A layer may have its own versions of the stack.
	if runtime == remote.PythonData && (spec.Limits.MemoryMB < dataStackMB || spec.LayerBytes > 0) {
		runtime = remote.Python
	}
	return Kind{Tier: tier, Image: cmp.Or(spec.Image, api.DefaultImage), Runtime: runtime}
}

func (k Kind) String() string { return string(k.Tier) + "/" + k.Image + "/" + string(k.Runtime) }

// Lender is a rung whose warm sandboxes may serve other nodes' runs.
type Lender interface {
	// Stock counts the sandboxes that a run could have now, with no wait.
	Stock() map[Kind]int
	// Ready says whether one of them suits spec.
	Ready(spec tiers.Spec) bool
}
