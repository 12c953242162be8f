package api

import "time"

// AuditKind says what an AuditRecord describes.
type AuditKind string

// The kinds of record.
const (
	AuditRun   AuditKind = "run"
	AuditAdmin AuditKind = "admin"
	// AuditSession is something done to a session, other than a run.
	AuditSession AuditKind = "session"
)

// AuditRecord describes one run, refused or not, or one admin action. It holds
// no code, input, output or secret.
type AuditRecord struct {
	// Time is when it ended.
	Time time.Time `json:"time"`
	Kind AuditKind `json:"kind"`
	// ID is the request's.
	ID string `json:"id"`
	// Node took the request. Route.Node ran it.
	Node string `json:"node"`
	// Tenant and Key, a key's id, made a run, or are what an admin action concerns.
	Tenant  string `json:"tenant,omitempty"`
	Key     string `json:"key,omitempty"`
	User    string `json:"user,omitempty"`
	Session string `json:"session,omitempty"`
	// Protocol names the adapter that the request came by, such as "mcp". It is empty for Rung's own API.
	Protocol string `json:"protocol,omitempty"`
	// Outcome is a Status, or the Code of a refusal. An admin action that worked has "ok".
	Outcome string `json:"outcome"`
	// Detail says what an admin action set, or why a run was refused, where that can't quote the request.
	Detail string `json:"detail,omitempty"`

	// Action names an admin action, such as "key.revoke".
	Action string `json:"action,omitempty"`
	// Remote is the address that an admin action came from.
	Remote string `json:"remote,omitempty"`

	Language string `json:"language,omitempty"`
	Image    string `json:"image,omitempty"`
	// CodeSHA256 is the hash of the request's code as it was sent, in hexadecimal.
	CodeSHA256 string `json:"code_sha256,omitempty"`
	// Pin is the rung that the request insisted on, and Override whether that took the scope of that name.
	Pin      Tier `json:"pin,omitempty"`
	Override bool `json:"override,omitempty"`
	// Tier is empty if no rung was chosen.
	Tier     Tier `json:"tier,omitempty"`
	ExitCode int  `json:"exit_code,omitempty"`
	// Route is zero if the request was refused before it was scored.
	Route Route `json:"route,omitzero"`
	// Usage has the CPU that was charged, that of an attempt which climbed included.
	Usage Usage `json:"usage,omitzero"`
	// Secrets names those that were brokered, and Denied lists the connections that the proxy refused.
	Secrets []string `json:"secrets,omitempty"`
	Denied  []Denial `json:"denied,omitempty"`
	// TotalMS is the whole time from admission to the answer.
	TotalMS float64 `json:"total_ms,omitempty"`
}

// AuditQuery selects records. A field left empty selects all.
type AuditQuery struct {
	Tenant  string
	Key     string
	Kind    AuditKind
	Tier    Tier
	Outcome string
	// Since is included, and Until is not.
	Since, Until time.Time
	// Limit is at most 1,000. Zero means 100.
	Limit int
	// Cursor is the Next of the page before.
	Cursor string
}

// AuditPage answers GET /admin/audit, newest first.
type AuditPage struct {
	Records []AuditRecord `json:"records"`
	// Next is empty at the end. A page can be short, or empty, and still have one.
	Next string `json:"next,omitempty"`
}
