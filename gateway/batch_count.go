package gateway

import (
	"sync"
	"time"

	"github.com/rung/rung/api"
)

// maxOpenBatches bounds one tenant's batches on a node. Each holds a
// connection and a few replies for as long as it waits, and no quota counts that.
const maxOpenBatches = 256

// openBatches counts them by tenant.
type openBatches struct {
	mu       sync.Mutex
	byTenant map[string]int
}

func (o *openBatches) enter(tenant string) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.byTenant[tenant] >= maxOpenBatches {
		refusal := api.Errorf(api.CodeRateLimited, "the tenant has %d batches open on this node; wait for one to end, or put more runs in each", maxOpenBatches)
		refusal.RetryAfter = time.Second
		return refusal
	}
	if o.byTenant == nil {
		o.byTenant = map[string]int{}
	}
	o.byTenant[tenant]++
	return nil
}

func (o *openBatches) leave(tenant string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.byTenant[tenant]--; o.byTenant[tenant] == 0 {
		delete(o.byTenant, tenant)
	}
}
