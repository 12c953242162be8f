package tiers

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/rung/rung/api"
)

// Keeper is a rung whose sandboxes can keep their state, for sessions.
type Keeper interface {
	Tier
	// Open returns a clean Box. It waits and fails as Acquire does.
	Open(ctx context.Context, spec Spec) (Box, error)
	// Resume starts a Box from a folder that Save filled, perhaps in another
	// process. Any number may start from one folder, or from hard links to its
	// files, which are never written again and may be removed once Resume has
	// returned. A fork's programs get new randomness, where others carry on
	// their sequences. ErrStale means that the state is of no use, now or later.
	Resume(ctx context.Context, spec Spec, dir string, fork bool) (Box, error)
}

var (
	// ErrStale is wrapped by the error for a saved state that is damaged, or was made by another version, image or host.
	ErrStale = errors.New("the saved state can't be resumed")
	// ErrBoxLost is wrapped by the errors of a Box whose sandbox has died, with all that was in it.
	ErrBoxLost = errors.New("the sandbox was lost")
	// ErrBoxMemory is wrapped as well, if it died for want of memory.
	ErrBoxMemory = errors.New("it ran out of memory")
)

// Box is a sandbox that keeps its variables, files and processes. Its methods
// are safe for concurrent use, but Save must be the only call under way.
type Box interface {
	Info() Info
	// Cell runs a program in an interpreter, which is started if need be. The
	// caller sends an interpreter one cell at a time. A timeout or the end of
	// ctx stops the cell, and keeps the interpreter if that can be done. Sink,
	// outcome and errors are those of Sandbox.Exec, and ErrBoxLost.
	Cell(ctx context.Context, cell Cell, sink Sink) (*Outcome, error)
	// Drop ends an interpreter, if it is running. Its next cell starts a new one.
	Drop(ctx context.Context, interpreter string) error
	Files() Files
	Processes() Processes
	Outfitter
	// CPU is the host's count of all that the Box has used since it was opened or resumed.
	CPU() time.Duration
	// Save writes the whole running state into an empty folder, and ends the
	// Box. After an error the Box may have ended too, which Done tells.
	Save(ctx context.Context, dir string) error
	// Done is closed once the Box has ended, for whatever reason. Err then says why.
	Done() <-chan struct{}
	Err() error
	// Close ends the Box, without waiting for its teardown.
	Close()
}

// LastMark is a key in the bundle of a cell's last expression, which a Collector takes out.
const LastMark = "last"

// Cell is one program in a Box.
type Cell struct {
	Program
	// Interpreter is any name. One name is always used with one language, counting TypeScript as JavaScript.
	Interpreter string
	// Dir is where a new interpreter starts, as a path of Files. By default it is the workspace.
	Dir string
	// Limits has every field set. Only its timeouts and OutputBytes may differ from the Box's.
	Limits api.Limits
}

// Files is a Box's workspace. A path is relative and clean, and "." is the
// workspace itself; one that starts with /tmp/ is in that folder instead. Links
// are followed only while they stay inside. What is the caller's fault is an
// *api.Error: CodeNotFound, CodeInvalidRequest, CodeTooLarge or CodeWorkspaceFull.
type Files interface {
	Stat(ctx context.Context, path string) (api.FileInfo, error)
	// List goes depth folders deep: 1 gives the folder's own entries.
	List(ctx context.Context, path string, depth int) (*api.FileList, error)
	// Open reads a regular file. The reader gives exactly the info's Size, or an error.
	Open(ctx context.Context, path string) (io.ReadCloser, api.FileInfo, error)
	// Write makes the missing folders, and puts the file in place only once all of it has come. size is -1 if unknown.
	Write(ctx context.Context, path string, content io.Reader, size int64) (api.FileInfo, error)
	// Mkdir makes the missing folders above it too, and is content with one that exists.
	Mkdir(ctx context.Context, path string) (api.FileInfo, error)
	Move(ctx context.Context, from, to string) (api.FileInfo, error)
	// Remove takes a folder's contents with it.
	Remove(ctx context.Context, path string) error
}

// Processes runs commands in a Box, apart from its interpreters. They outlive
// the call that started them, and a Save. An unknown pid gives CodeNotFound.
type Processes interface {
	Start(ctx context.Context, command Command) (Process, error)
	// List gives those that are still running.
	List(ctx context.Context) ([]Process, error)
	// Follow sends sink the output that no one has had yet, then the rest as it
	// comes, and returns the exit code. The end of ctx leaves the process running.
	Follow(ctx context.Context, pid int, sink Sink) (exitCode int, err error)
	// Input writes to the standard input, and then closes that if last is true.
	Input(ctx context.Context, pid int, data []byte, last bool) error
	// Signal signals the process and its group.
	Signal(ctx context.Context, pid, signal int) error
}

// Command is a process to start.
type Command struct {
	Argv []string
	Env  map[string]string
	// Dir is a folder of the guest, by default the workspace.
	Dir string
	// Stdin keeps the standard input open for Processes.Input.
	Stdin bool
	// Tag is the caller's own name for it.
	Tag string
	// Awaited promises a Follow at once. Until that comes, or for a minute, no output is dropped.
	Awaited bool
	// TimeoutMS, if set, is how long it may run before its group is killed.
	TimeoutMS int64
}

// Process is a Command that was started.
type Process struct {
	PID int
	Command
}
