// Package dispatch is a request's life: it validates and classifies it, takes a
// sandbox on the lowest rung that will do, runs it, and climbs if it must.
// It also holds calls to sessions to policy, and takes them to their node.
package dispatch

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/cluster"
	"github.com/rung/rung/egress"
	"github.com/rung/rung/internal/throttle"
	"github.com/rung/rung/session"
	"github.com/rung/rung/session/locker"
	"github.com/rung/rung/tenants"
	"github.com/rung/rung/tenants/audit"
	"github.com/rung/rung/tenants/quota"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/warmpool"
)

// DefaultWasmBudget is about what a Linux sandbox costs.
const DefaultWasmBudget = 200 * time.Millisecond

// Options configure a Dispatcher.
type Options struct {
	// Node is this server's id.
	Node string
	// Tiers are the rungs that are configured, in any order. They stay the caller's to close.
	Tiers []tiers.Tier
	// GVisorForMicroVM lets gVisor stand in on a host that has no microVMs.
	GVisorForMicroVM bool
	// WasmBudget is how long a run may stay on Wasm when a higher rung has room. Zero is DefaultWasmBudget.
	WasmBudget time.Duration
	// Languages lists an image's languages. For an image that doesn't exist its
	// error is fs.ErrNotExist or an *api.Error. Nil offers only the default image.
	Languages func(image string) ([]string, error)
	// Cluster is nil on a single node. Have it Serve the Dispatcher's Host.
	Cluster *cluster.Cluster
	// Zone is this node's, and public unless set. It counts while Zoning, which
	// is asked for every run and may be nil, says true.
	Zone   api.Zone
	Zoning func() bool
	// Sessions, which New starts, stays the caller's to close. Without it or
	// Tenants this node holds no sessions, and still reaches its peers'.
	Sessions *session.Manager
	// Locker keeps files outside sandboxes, and stays the caller's to close. It needs Sessions, whose home it shares.
	Locker *locker.Locker
	// Tenants is where sessions and the proxy read the live policy.
	Tenants *tenants.Registry
	// Egress gives sandboxes their way out. Without it or Tenants, the network and secrets are refused.
	Egress *egress.Proxy
	// Vault is nil on a node that lacks the secrets key, which so takes no work with secrets.
	Vault *egress.Vault
	// Packages is nil if they are turned off. They need Egress too.
	Packages *Packages
	// Meter and Audit may be nil, and stay the caller's to close. Only the node
	// that takes a request charges and records it, wherever it runs.
	Meter *quota.Meter
	Audit *audit.Trail
	// Observe, if set, sees each finished or refused run, and each record of kind
	// session that has denials. It must be quick, and change nothing.
	Observe func(*api.AuditRecord)
	// Log may be nil.
	Log *slog.Logger
}

// Dispatcher runs requests. It is safe for concurrent use.
type Dispatcher struct {
	node      string
	ladder    ladder
	budget    time.Duration
	languages func(image string) ([]string, error)
	log       *slog.Logger
	climbs    *memory
	refusals  throttle.Refusals
	meter     *quota.Meter
	audit     *audit.Trail
	observe   func(*api.AuditRecord)
	tenants   *tenants.Registry
	egress    *egress.Proxy
	vault     *egress.Vault
	packages  *Packages
	installs  *warmpool.Queue
	// sessions is nil if this node holds none.
	sessions *session.Manager
	gates    gates
	// locker only sets limits on a node that holds no sessions. inputs bounds the files that runs hold in memory.
	locker  *locker.Locker
	inputs  *inputRoom
	batches batches
}

// New makes a Dispatcher.
func New(o Options) *Dispatcher {
	d := &Dispatcher{
		node: o.Node, ladder: newLadder(o),
		budget: cmp.Or(o.WasmBudget, DefaultWasmBudget), languages: o.Languages,
		log: cmp.Or(o.Log, slog.New(slog.DiscardHandler)), climbs: newMemory(), inputs: newInputRoom(),
		meter: o.Meter, audit: o.Audit, observe: o.Observe, tenants: o.Tenants, egress: o.Egress, vault: o.Vault,
		packages: o.Packages, installs: newInstallQueue(), locker: o.Locker,
	}
	if d.languages == nil {
		d.languages = defaultImageOnly
	}
	if d.ladder.offer.Home != "" {
		d.sessions = o.Sessions
		d.startSessions()
	}
	return d
}

// Request is one authenticated call. Nothing in it is changed but RateLimit.
type Request struct {
	// ID becomes the reply's.
	ID     string
	Caller *tenants.Caller
	// Protocol names the adapter that it came by, for the audit, or is "".
	Protocol string
	// Pin is the X-Rung-Tier header as it came, or "".
	Pin  string
	Body *api.RunRequest
	// Graded says that a timeout will count against the program. One on Wasm, which
	// is slower, then stands only if no higher rung exists: a full one is queued for.
	Graded bool
	// RateLimit, if set, is filled in by Run, whether or not that refuses.
	RateLimit *api.RateLimit
	// Dir is where a session's context starts, if this run is its first. It is a path as Files takes them.
	Dir string
	// Emit, if set, is sent the route, stdout, stderr and result events as they
	// happen, from one goroutine at a time, and none after Run returns. It may
	// block, which slows only this run. An error cancels the run. The last
	// event, done or error, is the caller's to send.
	Emit func(api.Event) error
}

// Run runs a request. A program that ran gives a reply, however it ended. An
// error is an *api.Error for the caller, ctx's if that ended before the program
// began, or else a fault for the log.
func (d *Dispatcher) Run(ctx context.Context, req Request) (*api.RunReply, error) {
	ctx, release := req.Caller.Bind(ctx)
	defer release()
	r, began := &run{Dispatcher: d}, time.Now()
	if req.Emit != nil {
		r.relay = &relay{emit: req.Emit}
		ctx, r.relay.cancel = context.WithCancel(ctx)
		defer r.relay.cancel()
	}
	reply, err := r.metered(ctx, req)
	if errors.Is(context.Cause(ctx), tenants.ErrRevoked) {
		if err != nil {
			err = api.Errorf(api.CodeUnauthorized, "the API key was revoked before the run could end; use another key")
		} else if reply.Status == api.StatusCancelled {
			reply.Route.Reasons = append(reply.Route.Reasons, "cancelled: the key was revoked")
		}
	}
	r.record(ctx, req, began, reply, err)
	return reply, err
}

// metered does the run within its tenant's quotas. They come before any other
// check, so that a flood of bad requests is slowed too.
func (r *run) metered(ctx context.Context, req Request) (*api.RunReply, error) {
	if r.meter != nil {
		ticket, rate, err := r.meter.Admit(ctx, req.Caller)
		if req.RateLimit != nil {
			*req.RateLimit = rate
		}
		if err != nil {
			return nil, err
		}
		defer func() { ticket.Settle(r.attempts) }()
	}
	return r.do(ctx, req)
}
