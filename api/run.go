package api

// RunRequest is the body of POST /run and POST /explain. Only Code is required.
type RunRequest struct {
	Language string            `json:"language,omitempty"`
	Code     string            `json:"code"`
	Stdin    string            `json:"stdin,omitempty"`
	Args     []string          `json:"args,omitempty"`
	Env      map[string]string `json:"env,omitempty"`
	Files    []InputFile       `json:"files,omitempty"`
	Risk     Risk              `json:"risk,omitzero"`
	Limits   Limits            `json:"limits,omitzero"`
	Network  *Network          `json:"network,omitempty"`
	Secrets  []string          `json:"secrets,omitzero"`
	// SealedSecrets holds tokens by the name of the variable that each is to fill.
	SealedSecrets map[string]string `json:"sealed_secrets,omitempty"`
	Packages      []string          `json:"packages,omitzero"`
	Image         string            `json:"image,omitempty"`
	Session       string            `json:"session,omitempty"`
	// Context names one of the session's interpreters. By default each language has one.
	Context string `json:"context,omitempty"`
	// User is the caller's own name for its end user.
	User string `json:"user,omitempty"`
}

// Network lists the hosts that a run asks to reach.
type Network struct {
	Allow []string `json:"allow"`
}

// DefaultImage names the image that Rung builds itself.
const DefaultImage = "default"

// RunReply answers every program that ran, however it ended.
type RunReply struct {
	ID           string        `json:"id"`
	Status       Status        `json:"status"`
	ExitCode     int           `json:"exit_code"`
	Stdout       string        `json:"stdout"`
	Stderr       string        `json:"stderr"`
	Truncated    bool          `json:"truncated"`
	Results      []Bundle      `json:"results"`
	Exception    *Exception    `json:"exception"`
	Files        []OutputFile  `json:"files"`
	FilesSkipped []SkippedFile `json:"files_skipped,omitempty"`
	Tier         Tier          `json:"tier"`
	Route        Route         `json:"route"`
	Usage        Usage         `json:"usage"`
	// Denied lists the connections that the proxy refused.
	Denied []Denial `json:"denied,omitempty"`
	// Session is the id of the session that ran it.
	Session string `json:"session,omitempty"`
	// Cell counts the runs of its interpreter in that session, from 1.
	Cell int `json:"cell,omitempty"`
	// StateLost is true if the session lost variables during this run, or since the last. StateNote says what and why.
	StateLost bool   `json:"state_lost,omitempty"`
	StateNote string `json:"state_note,omitempty"`
}

// Explanation answers POST /explain. Tier is empty when no allowed rung is available.
type Explanation struct {
	Tier  Tier  `json:"tier"`
	Route Route `json:"route"`
}

// Status says how a program ended.
type Status string

// The ways a program ends.
const (
	StatusOK          Status = "ok"
	StatusError       Status = "error"
	StatusTimeout     Status = "timeout"
	StatusMemoryLimit Status = "memory_limit"
	StatusOutputLimit Status = "output_limit"
	StatusCancelled   Status = "cancelled"
)

// Bundle is one value by MIME type, as a notebook shows it. Binary types are base64.
type Bundle map[string]string

// Exception describes an uncaught exception, with only the program's own frames.
type Exception struct {
	Name      string `json:"name"`
	Message   string `json:"message"`
	Traceback string `json:"traceback"`
}

// Route says where a run went, and why.
type Route struct {
	Score       int      `json:"score"`
	Author      Author   `json:"author"`
	Reach       Reach    `json:"reach"`
	Tenancy     Tenancy  `json:"tenancy"`
	Allowed     []Tier   `json:"allowed"`
	Reasons     []string `json:"reasons"`
	ClimbedFrom Tier     `json:"climbed_from"`
	StandIn     StandIn  `json:"stand_in"`
	Warm        bool     `json:"warm"`
	Node        string   `json:"node"`
	Runtime     string   `json:"runtime"`
}

// Usage is what a run cost.
type Usage struct {
	QueueMS         float64 `json:"queue_ms"`
	RunMS           float64 `json:"run_ms"`
	CPUMS           float64 `json:"cpu_ms"`
	PeakMemoryBytes int64   `json:"peak_memory_bytes"`
}
