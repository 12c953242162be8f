package tiers

import (
	"time"

	"github.com/rung/rung/api"
)

// The places that a program sees, on every rung.
const (
	// Workspace is the working directory.
	Workspace = "/workspace"
	// WorkspaceAlias is the same place as Workspace.
	WorkspaceAlias = "/mnt/data"
	// UserAlias is that place too, on the Linux rungs. Code written for E2B expects it.
	UserAlias = "/home/user"
	Home      = "/home/sandbox"
)

// BaseEnv is the environment of every program, before the request's own.
func BaseEnv() map[string]string {
	return map[string]string{
		"HOME": Home,
		"LANG": "C.UTF-8",
		"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
		"PWD":  Workspace,
		"USER": "sandbox",
	}
}

// Program is one execution, already validated.
type Program struct {
	// Language is canonical.
	Language string
	// Code is source text with no byte order mark, or a module's bytes.
	Code  []byte
	Stdin []byte
	Args  []string
	Env   map[string]string
	Files []File
}

// File is a regular file in the workspace.
type File struct {
	// Path is relative and clean, with forward slashes.
	Path     string
	Data     []byte
	ReadOnly bool
}

// Sink receives a program's events. It copies what it keeps. After an error
// the rung stops the program, with StatusOutputLimit if that is ErrOutputLimit.
type Sink interface {
	Stdout(p []byte) error
	Stderr(p []byte) error
	Result(b api.Bundle) error
}

// KilledExitCode is the exit code of a program that was stopped, as a shell
// reports SIGKILL. Only Outcome.Status tells it from a program's own 137.
const KilledExitCode = 137

// Outcome is how a program ended.
type Outcome struct {
	Status    api.Status
	ExitCode  int
	Exception *api.Exception
	// Truncated is true if the rung itself dropped a result for its size.
	Truncated bool
	Harvest
	// StateLost is true if a cell's interpreter had to be replaced, during the cell or before it.
	StateLost bool
	// Changed is true if anything in a Box's workspace was made, changed or removed since the last cell.
	Changed    bool
	CPU        time.Duration
	PeakMemory int64
}

// Exit records that the program ended by itself.
func (o *Outcome) Exit(code int) {
	o.Status, o.ExitCode = api.StatusOK, code
	if code != 0 {
		o.Status = api.StatusError
	}
}

// Kill records that the program was stopped.
func (o *Outcome) Kill(why api.Status) {
	o.Status, o.ExitCode, o.Exception = why, KilledExitCode, nil
}

// Killed is the outcome of a program that was stopped with nothing to show for it.
func Killed(why api.Status) *Outcome {
	outcome := &Outcome{}
	outcome.Kill(why)
	return outcome
}
