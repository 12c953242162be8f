package protocol

import (
	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

const (
	// Version changes whenever a host and an agent of different builds could misunderstand each other.
	Version = 2
	// MaxMessage bounds a message that is read whole. Output and files' contents never are.
	MaxMessage = tiers.MaxResultBytes + 1<<20
	// ChannelFD is the descriptor on which "rung-guest serve" finds its channel.
	ChannelFD = 3
)

// Capabilities are those that the agent needs inside its sandbox. Programs get none.
func Capabilities() []string {
	return []string{
		"CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER", "CAP_KILL", "CAP_SETGID",
		"CAP_SETPCAP", "CAP_SETUID", "CAP_SYS_ADMIN", "CAP_SYS_RESOURCE",
	}
}

// Kind says what a message is.
type Kind byte

// The host opens a call with one of these. The agent ends it with KindDone or KindFailed.
const (
	// KindHello carries Hello. It abandons whatever an earlier connection left running.
	KindHello Kind = iota + 1
	KindPing
	// KindWarm carries a Runtime's name.
	KindWarm
	KindCheckpoint
	// KindRestored carries Restored.
	KindRestored
	// KindExec carries Exec. The code, stdin and files follow, and then KindStart.
	KindExec
)

// The rest of an execution.
const (
	KindCode Kind = iota + 32
	KindStdin
	KindStart
	// KindCancel stops the program. The call still ends as usual.
	KindCancel
	// KindFile carries File, in either direction. One KindContent message follows it.
	KindFile
	KindContent
	KindStdout
	KindStderr
	// KindResult carries an api.Bundle.
	KindResult
	// KindSkipped carries an api.SkippedFile.
	KindSkipped
	// KindDone carries Exit for an execution, and otherwise nothing.
	KindDone
	// KindFailed carries Failure.
	KindFailed
)

// Runtime names a runner that can be started ahead of its program.
type Runtime string

// The runtimes.
const (
	Python Runtime = "python"
	// PythonData is Python with numpy, pandas and matplotlib imported.
	PythonData Runtime = "python-data"
	Node       Runtime = "node"
	// Shell is bash. It also suits an image's own languages.
	Shell Runtime = "shell"
)

// RuntimeOf returns the plainest runtime for a canonical language.
func RuntimeOf(language string) Runtime {
	switch language {
	case api.Python:
		return Python
	case api.JavaScript, api.TypeScript:
		return Node
	}
	return Shell
}

// Hello opens a connection.
type Hello struct {
	Version int
	// Env is the image's environment, as NAME=VALUE.
	Env []string
}

// Restored is what a clone must not share with its template.
type Restored struct {
	Entropy  []byte
	UnixNano int64
	// Fork is true if a kept sandbox's programs must get new randomness too.
	Fork bool
}

// Exec describes a program.
type Exec struct {
	// UnixNano is the host's time. A clone that was slow to wake, or has waited long, is behind it.
	UnixNano int64
	Language string
	// Commands is set for a language that the image declares.
	Commands *Commands
	Args     []string
	Env      map[string]string
	Limits   api.Limits
}

// Commands is how an image runs a language: the code is saved as File, then Compile, if any, and Run are run.
type Commands struct {
	File         string
	Compile, Run []string
}

// File announces a file in the workspace.
type File struct {
	Path     string
	Size     int64
	ReadOnly bool
}

// Exit is how a program ended.
type Exit struct {
	// Killed says why the agent or its kernel stopped the program, if one did.
	Killed    api.Status
	Code      int
	Exception *api.Exception
	// Dropped is true if a result was too large to send.
	Dropped    bool
	CPUMicros  int64
	PeakMemory int64
	// StateLost and Changed are a cell's, as in tiers.Outcome.
	StateLost, Changed bool
}

// Failure is a call that the agent couldn't carry out.
type Failure struct {
	// Code is set if the request is to blame.
	Code    api.Code
	Message string
}
