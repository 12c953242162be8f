package dispatch

import (
	"io"
	"slices"

	"github.com/rung/rung/api"
	"github.com/rung/rung/session/locker"
	"github.com/rung/rung/tiers"
)

// op names what an errand is for.
type op string

const (
	opCreate        op = "create"
	opList          op = "list"
	opListAll       op = "list_all"
	opEndAny        op = "end_any"
	opGet           op = "get"
	opUpdate        op = "update"
	opEnd           op = "end"
	opInterrupt     op = "interrupt"
	opPause         op = "pause"
	opResume        op = "resume"
	opFork          op = "fork"
	opRun           op = "run"
	opExplain       op = "explain"
	opDrop          op = "drop"
	opContexts      op = "contexts"
	opAddContext    op = "add_context"
	opRenew         op = "renew"
	opStat          op = "stat"
	opListFiles     op = "list_files"
	opDownload      op = "download"
	opUpload        op = "upload"
	opMkdir         op = "mkdir"
	opMove          op = "move"
	opRemove        op = "remove"
	opStart         op = "command"
	opListProcesses op = "list_processes"
	opFollow        op = "follow"
	opInput         op = "input"
	opSignal        op = "signal"
)

// works is true of what sets code going in a session, or brings it data. Runs are such too.
func (o op) works() bool { return o == opUpload || o == opInput || o.computes() }

// computes is true of what a tenant that has spent its CPU may not do.
func (o op) computes() bool { return o == opCreate || o == opResume || o == opFork || o == opStart }

func (o op) audited() bool {
	return o.computes() || slices.Contains([]op{opUpdate, opRenew, opEnd, opPause, opUpload, opDownload}, o)
}

func (o op) action() string { return "session." + string(o) }

// errand is a call about sessions, in the one form that both this node and a
// peer take. It carries no verdict: the node that holds the session forms its own.
type errand struct {
	Op op `json:"op"`
	// ID is the request's.
	ID string `json:"id"`
	// KeyID is empty for the admin.
	KeyID   string `json:"key_id,omitempty"`
	Session string `json:"session,omitempty"`
	User    string `json:"user,omitempty"`
	Pin     string `json:"pin,omitempty"`

	// The rest are the arguments of one op or another.
	Create    *api.SessionRequest `json:"create,omitempty"`
	Tier      api.Tier            `json:"tier,omitempty"`
	StandIn   api.StandIn         `json:"stand_in,omitempty"`
	Body      *api.RunRequest     `json:"body,omitempty"`
	Stream    bool                `json:"stream,omitempty"`
	Lifetimes api.Lifetimes       `json:"lifetimes,omitzero"`
	Term      api.Term            `json:"term,omitzero"`
	Path      string              `json:"path,omitempty"`
	To        string              `json:"to,omitempty"`
	Count     int                 `json:"count,omitempty"`
	Size      int64               `json:"size,omitempty"`
	Command   tiers.Command       `json:"command,omitzero"`
	PID       int                 `json:"pid,omitempty"`
	Signal    int                 `json:"signal,omitempty"`
	Data      []byte              `json:"data,omitempty"`
	Last      bool                `json:"last,omitempty"`
	Kept      *keptAsk            `json:"kept,omitempty"`

	upload io.Reader
	note   func(note) error
}

// cleanPaths puts the paths as tiers.Files takes them. Doing it twice changes nothing.
func (e *errand) cleanPaths() error {
	for _, path := range [...]*string{&e.Path, &e.To} {
		clean, err := sessionPath(*path)
		if err != nil {
			return invalid("path", "%.200q %v", *path, err)
		}
		*path = clean
	}
	return nil
}

// note is something that an errand tells before it ends: a run's event, or a process's output.
type note struct {
	Event  *api.Event `json:"event,omitempty"`
	Data   []byte     `json:"data,omitempty"`
	Stderr bool       `json:"stderr,omitempty"`
}

// result is what an errand gives.
type result struct {
	// Session is the one concerned, as the errand left it.
	Session *api.Session `json:"session,omitempty"`
	// Override is true if only the key's scope of that name let the errand through.
	Override bool `json:"override,omitempty"`

	List      *api.SessionList `json:"list,omitempty"`
	Reply     *api.RunReply    `json:"reply,omitempty"`
	Info      api.FileInfo     `json:"info,omitzero"`
	Files     *api.FileList    `json:"files,omitempty"`
	Process   tiers.Process    `json:"process,omitzero"`
	Processes []tiers.Process  `json:"processes,omitempty"`
	Contexts  []api.Context    `json:"contexts,omitempty"`
	ExitCode  int              `json:"exit_code,omitempty"`
	Kept      []locker.File    `json:"kept,omitempty"`

	download io.ReadCloser
}
