package protocol

import "github.com/rung/rung/tiers"

// MaxCommands bounds the commands that run at once.
const MaxCommands = 256

// ProcessOp is a method of tiers.Processes.
type ProcessOp string

// The operations, with their answers. Each answer closes with ParcelEnd or ParcelFailed.
const (
	// ProcessStart gives a process, and ProcessList any number.
	ProcessStart ProcessOp = "start"
	ProcessList  ProcessOp = "list"
	// ProcessFollow gives output. Its ParcelEnd has the exit code.
	ProcessFollow ProcessOp = "follow"
	// ProcessInput takes content.
	ProcessInput  ProcessOp = "input"
	ProcessSignal ProcessOp = "signal"
)

// ProcessRequest opens a stream of ServiceProcess.
type ProcessRequest struct {
	Op          ProcessOp
	Command     tiers.Command
	PID, Signal int
	// Last closes the standard input.
	Last bool
}
