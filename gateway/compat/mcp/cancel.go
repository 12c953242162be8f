package mcp

import (
	"context"
	"sync"

	"github.com/rung/rung/gateway/compat"
)

// calls are the tool calls under way on this node that a notification can cancel.
type calls struct{ cancels sync.Map }

type callKey struct{ conversation, id string }

// track lets the request be cancelled by its JSON-RPC id, until done is called.
func (v *visit) track(id string) (done func()) {
	ctx, cancel := context.WithCancel(v.ctx)
	v.ctx = ctx
	key := callKey{v.conversation, id}
	v.calls.cancels.Store(key, &cancel)
	return func() {
		v.calls.cancels.CompareAndDelete(key, &cancel)
		cancel()
	}
}

// cancel stops a call. One that isn't here has ended, or came by another node,
// and then all that can be done is to interrupt whatever its sandbox is running.
func (v *visit) cancel(id string) {
	if cancel, ok := v.calls.cancels.Load(callKey{v.conversation, id}); ok {
		(*cancel.(*context.CancelFunc))()
		return
	}
	if len(v.Dispatcher.Capacity().Nodes) == 1 {
		return
	}
	// A notification has no answer in which to tell of a failure.
	found, _ := v.find(v.conversation)
	for _, s := range found {
		_, _ = v.Dispatcher.Interrupt(v.ctx, compat.Call(v.r, s.ID))
	}
}
