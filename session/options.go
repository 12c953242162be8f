// Package session keeps one node's sessions: it starts, pauses, resumes, forks
// and ends them, and stores what outlives the server. It knows no policy and no HTTP.
package session

import (
	"context"
	"encoding/json"
	"log/slog"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

// Options configure a Manager.
type Options struct {
	// Dir holds the sessions, and is made if need be. One Manager at a time may use it.
	Dir string
	// Node is this server's id, for each session's route.
	Node string
	// Tiers are the node's rungs, of which the Keepers are used. They stay the caller's to close, after the Manager.
	Tiers []tiers.Tier
	// Defaults fill in the lifetimes that a caller leaves out, and Ceilings bound those that it sets.
	// A default left at zero is that of DefaultLifetimes, or the ceiling if that is lower.
	// A ceiling left at zero is that of DefaultCeilings, or the default if that is higher.
	Defaults, Ceilings api.Lifetimes
	// MaxRunning is how many sessions may hold a sandbox at once. Zero is DefaultMaxRunning.
	MaxRunning int
	// DiskMB bounds the saved states and the copies of workspaces together. Zero is DefaultDiskMB.
	DiskMB int64
	// Log may be nil.
	Log *slog.Logger
}

// The defaults of Options.
const (
	DefaultMaxRunning = 32
	DefaultDiskMB     = 50 << 10
)

// Record is all that is stored about a session. Its maps and slices are shared, and never changed.
type Record struct {
	api.Session
	// Owner is the one whose session it is, and KeyID the key that used it last.
	Owner string `json:"owner"`
	KeyID string `json:"key_id"`
	// Env is laid under the environment of each cell and process.
	Env map[string]string `json:"env,omitempty"`
	// LayerBytes is the room that its Box needs for packages.
	LayerBytes int64 `json:"layer_bytes,omitempty"`
	// Grant is the Hooks' own.
	Grant json.RawMessage `json:"grant,omitempty"`
}

// Hooks tie a Manager to policy. Each gets a copy of the record, which it may
// keep, and is called with no lock held: it may call Get, List and Record.
type Hooks interface {
	// Hold takes a session's place in its quota: at its creation, for each fork,
	// and at Start, where a refusal is ignored. release is called when the session ends.
	Hold(ctx context.Context, r *Record) (release func(), err error)
	// Permit gives an *api.Error if the session may not run at the moment. It is asked
	// before each resume, and from time to time of a running session, which is then paused.
	Permit(ctx context.Context, r *Record) error
	// Outfit prepares a Box that was just opened, which is fresh, or resumed. undo, which may be nil, is called when the Box ends.
	Outfit(ctx context.Context, r *Record, box tiers.Box, fresh bool) (undo func(), err error)
	// Alive is false once the owner is gone, which ends the session. It must be quick.
	Alive(r *Record) bool
	// Spent reports CPU that was used outside cells, from time to time and when a Box ends.
	Spent(r *Record, cpu time.Duration)
	// Event reports what the Manager did by itself.
	Event(r *Record, action, detail string)
}

// The actions of Hooks.Event.
const (
	ActionPause  = "session.pause"
	ActionExpire = "session.expire"
	ActionLost   = "session.lost"
)

// Result is how a cell ended.
type Result struct {
	*tiers.Outcome
	// Cell counts the interpreter's runs, from 1. It is 0 for one that never began.
	Cell int
	// StateNote says what was lost and why, if StateLost is true.
	StateNote string
	// Queued is the wait for the interpreter and the sandbox, and Took the rest.
	Queued, Took time.Duration
	// Runtime names the sandbox's interpreter.
	Runtime string
}
