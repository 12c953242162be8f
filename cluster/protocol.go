package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

// A run is handed over in one HTTP/2 call, as JSON values in both directions:
//
//	sender                 receiver
//	Handoff          →     checks policy, and takes a sandbox
//	                 ←     an answer: empty if it has one
//	true             →     runs the program
//	                 ←     an answer for each event, if the run is streamed
//	                 ←     an answer, with the reply
//
// Until the sender has sent true the program can't have begun, so it may go
// elsewhere. Whenever the sender ends its half, the receiver stops and answers.
const runPath = "/v1/run"

// Handoff asks a peer for a sandbox on one rung. It carries no verdict: the receiver forms its own.
type Handoff struct {
	// ID is the run's, for the logs.
	ID    string `json:"id"`
	KeyID string `json:"key_id"`
	// Pin and Body are as the client sent them.
	Pin  string          `json:"pin,omitempty"`
	Body *api.RunRequest `json:"body"`
	Tier api.Tier        `json:"tier"`
	// StandIn is what the sender will report. The receiver must agree.
	StandIn api.StandIn `json:"stand_in,omitempty"`
	// Patience is what is left of the queue timeout.
	Patience time.Duration `json:"patience"`
	// Preparing is how much longer the sender waits for the sandbox, as for an install of packages.
	Preparing time.Duration `json:"-"`
	// Lease, if there is one, asks for that warm sandbox or for nothing.
	Lease string `json:"lease,omitempty"`
	// Stream asks for the program's events as they happen.
	Stream bool `json:"stream,omitempty"`
}

// Offer is what a node has besides its rungs. It doesn't change while the node lives.
type Offer struct {
	// Home is in the ids of the sessions that it holds, and is empty if it holds none.
	Home string `json:"home,omitempty"`
	// Secrets is true if it has the key that opens them.
	Secrets bool `json:"secrets,omitempty"`
	// Cores is how many programs it can have computing at once.
	Cores int `json:"cores,omitempty"`
}

// Host is a node's own rungs, as it offers them to its peers.
type Host interface {
	Rungs() map[api.Tier]tiers.Status
	Offer() Offer
	// Do carries out what a peer has sent.
	Do(ctx context.Context, e *Errand) (*Result, error)
	// Seat checks policy, and takes a sandbox on this node. Its errors are Acquire's.
	Seat(ctx context.Context, h *Handoff) (Seat, error)
}

// Seat is a sandbox that is held for one program. Call one of its methods, once.
type Seat interface {
	// Run runs the program and gives the sandbox up. The reply has what the
	// sandbox decides, and the errors are those of tiers.Sandbox's Exec. emit, unless
	// it is nil, is told the program's output as it comes, and may block.
	Run(ctx context.Context, emit func(api.Event)) (*api.RunReply, error)
	// Release gives the sandbox up, unused.
	Release()
}

// answer holds an event, a reply, an error or a need.
type answer struct {
	Event      *api.Event       `json:"event,omitempty"`
	Reply      *api.RunReply    `json:"reply,omitempty"`
	Error      *api.Error       `json:"error,omitempty"`
	RetryAfter time.Duration    `json:"retry_after,omitempty"`
	Need       *tiers.NeedError `json:"need,omitempty"`
}

// answerOf keeps the cause of a fault on this node, in its log.
func (c *Cluster) answerOf(ctx context.Context, h *Handoff, reply *api.RunReply, err error) answer {
	if err == nil {
		return answer{Reply: reply}
	}
	if need, ok := errors.AsType[*tiers.NeedError](err); ok {
		return answer{Need: need}
	}
	if refusal, ok := errors.AsType[*api.Error](err); ok {
		return answer{Error: refusal, RetryAfter: refusal.RetryAfter}
	}
	if ctx.Err() != nil {
		return answer{Error: c.declined("is shutting down")}
	}
	c.log.Error("a peer's run failed", "id", h.ID, "error", err)
	return answer{Error: api.Errorf(api.CodeInternal, "the run failed on node %s; its log has the cause, under %s", c.self.Node, h.ID)}
}

func (c *Cluster) declined(what string) *api.Error {
	return api.Errorf(api.CodeTierUnavailable, "node %s %s; try again", c.self.Node, what)
}

func (a *answer) err() error {
	switch {
	case a.Need != nil:
		return a.Need
	case a.Error != nil:
		a.Error.RetryAfter = a.RetryAfter
		return a.Error
	}
	return nil
}
