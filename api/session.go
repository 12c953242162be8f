package api

import "time"

// HeaderUser names the end user on a session's routes that take no user in their body.
const HeaderUser = "X-Rung-User"

// SessionRequest is the body of POST /sessions. Every field is optional.
type SessionRequest struct {
	Risk          Risk              `json:"risk,omitzero"`
	Limits        Limits            `json:"limits,omitzero"`
	Network       *Network          `json:"network,omitempty"`
	Secrets       []string          `json:"secrets,omitzero"`
	SealedSecrets map[string]string `json:"sealed_secrets,omitempty"`
	Packages      []string          `json:"packages,omitzero"`
	Image         string            `json:"image,omitempty"`
	User          string            `json:"user,omitempty"`
	// Env is set for every program in the session.
	Env map[string]string `json:"env,omitempty"`
	// Metadata is the caller's own, and is only given back.
	Metadata map[string]string `json:"metadata,omitempty"`
	Lifetimes
}

// Lifetimes bound a session in time. Zero means the server's default, or in a patch, no change.
type Lifetimes struct {
	// PauseAfterMS is how long it may go unused before it is paused.
	PauseAfterMS int64 `json:"pause_after_ms,omitempty"`
	// IdleTimeoutMS is how long it may go unused before it ends.
	IdleTimeoutMS int64 `json:"idle_timeout_ms,omitempty"`
	// LifetimeMS is how long from now it ends, used or not.
	LifetimeMS int64 `json:"lifetime_ms,omitempty"`
}

// SessionState says whether a session holds memory.
type SessionState string

// The states of a session.
const (
	SessionRunning SessionState = "running"
	SessionPaused  SessionState = "paused"
)

// Session describes a sandbox that keeps its state between runs.
type Session struct {
	ID    string       `json:"id"`
	Tier  Tier         `json:"tier"`
	Route Route        `json:"route"`
	State SessionState `json:"state"`
	// Busy is true while a call is under way in it.
	Busy    bool     `json:"busy"`
	Tenant  string   `json:"tenant"`
	User    string   `json:"user,omitempty"`
	Image   string   `json:"image"`
	Limits  Limits   `json:"limits"`
	Network *Network `json:"network,omitempty"`
	// Secrets names them all, stored and sealed.
	Secrets       []string          `json:"secrets,omitempty"`
	Packages      []string          `json:"packages,omitempty"`
	Metadata      map[string]string `json:"metadata,omitempty"`
	ForkedFrom    string            `json:"forked_from,omitempty"`
	PauseAfterMS  int64             `json:"pause_after_ms"`
	IdleTimeoutMS int64             `json:"idle_timeout_ms"`
	CreatedAt     time.Time         `json:"created_at"`
	LastUsedAt    time.Time         `json:"last_used_at"`
	// ExpiresAt is the end of its whole lifetime.
	ExpiresAt time.Time `json:"expires_at"`
	Term      Term      `json:"term,omitzero"`
}

// SessionList answers GET /sessions, oldest first, and a fork.
type SessionList struct {
	Sessions []Session `json:"sessions"`
	// Unreachable names the nodes that didn't answer, whose sessions are missing.
	Unreachable []string `json:"unreachable,omitempty"`
}

// ForkRequest is the body of POST /sessions/{id}/fork.
type ForkRequest struct {
	// Count is 1 unless set.
	Count int `json:"count,omitempty"`
}

// FileType says what an entry of a workspace is.
type FileType string

// The types of entry.
const (
	TypeFile   FileType = "file"
	TypeFolder FileType = "folder"
	TypeLink   FileType = "link"
	// TypeOther is a pipe, a socket or a device.
	TypeOther FileType = "other"
)

// FileInfo describes an entry of a session's workspace.
type FileInfo struct {
	// Path is relative to the workspace.
	Path string   `json:"path"`
	Type FileType `json:"type"`
	Size int64    `json:"size"`
	// Mode holds the permission bits.
	Mode       uint32    `json:"mode"`
	ModifiedAt time.Time `json:"modified_at"`
	// Target is where a link points.
	Target string `json:"target,omitempty"`
}

// FileList answers a GET of a folder, in the order of the paths.
type FileList struct {
	Files []FileInfo `json:"files"`
	// Truncated is true if the folder holds more than one reply may.
	Truncated bool `json:"truncated,omitempty"`
}
