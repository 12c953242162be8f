package e2b

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"syscall"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gateway/compat"
	"github.com/rung/rung/tiers"
)

type processConfig struct {
	Program string            `json:"cmd"`
	Args    []string          `json:"args"`
	Env     map[string]string `json:"envs"`
	Dir     string            `json:"cwd,omitempty"`
}

type processInfo struct {
	Config processConfig `json:"config"`
	PID    int           `json:"pid"`
	Tag    string        `json:"tag,omitempty"`
}

// selector names a process by one of its fields.
type selector struct {
	PID int    `json:"pid"`
	Tag string `json:"tag"`
}

type input struct {
	Stdin []byte `json:"stdin"`
	PTY   []byte `json:"pty"`
}

// processRequest is the request of any call about a process that has started.
type processRequest struct {
	Process selector `json:"process"`
	Input   input    `json:"input"`
	Signal  string   `json:"signal"`
}

func noPTYs() error { return notSupported("PTYs", "run a command with stdin instead") }

func (a *adapter) processes(r *http.Request) tiers.Processes { return a.Dispatcher.Processes(call(r)) }

func (a *adapter) pid(r *http.Request, s selector) (int, error) {
	if s.Tag == "" {
		return s.PID, nil
	}
	running, err := a.processes(r).List(r.Context())
	if err != nil {
		return 0, err
	}
	if at := slices.IndexFunc(running, func(p tiers.Process) bool { return p.Tag == s.Tag }); at >= 0 {
		return running[at].PID, nil
	}
	return 0, api.Errorf(api.CodeNotFound, "no running command has the tag %.80q; list the commands to see which do", s.Tag)
}

func (a *adapter) listProcesses(r *http.Request, _ empty) (map[string][]processInfo, error) {
	running, err := a.processes(r).List(r.Context())
	var list []processInfo
	for _, p := range running {
		if len(p.Argv) > 0 { // The list is the guest's word.
			list = append(list, processInfo{processConfig{p.Argv[0], p.Argv[1:], p.Env, p.Dir}, p.PID, p.Tag})
		}
	}
	return map[string][]processInfo{"processes": list}, err
}

func (a *adapter) feed(r *http.Request, to selector, in input, last bool) error {
	if in.PTY != nil {
		return noPTYs()
	}
	pid, err := a.pid(r, to)
	if err != nil {
		return err
	}
	return a.processes(r).Input(r.Context(), pid, in.Stdin, last)
}

func (a *adapter) sendInput(r *http.Request, in processRequest) (empty, error) {
	return empty{}, a.feed(r, in.Process, in.Input, false)
}

func (a *adapter) closeStdin(r *http.Request, in processRequest) (empty, error) {
	return empty{}, a.feed(r, in.Process, input{}, true)
}

// streamInput takes a message that names the process, and then any number with data.
func (a *adapter) streamInput(w http.ResponseWriter, r *http.Request) error {
	if err := checkCodec(r, streamType); err != nil {
		return err
	}
	compat.Unlimit(r)
	var to selector
	for {
		var message struct {
			Start *processRequest `json:"start"`
			Data  *processRequest `json:"data"`
		}
		switch err := readMessage(r.Body, &message); {
		case errors.Is(err, io.EOF):
			out := newStream(w, streamType)
			_ = out.frame(0, empty{}) // It fails only if the client has gone.
			out.end(nil)
			return nil
		case err != nil:
			return err
		case message.Start != nil:
			to = message.Start.Process
		case message.Data != nil:
			if err := a.feed(r, to, message.Data.Input, false); err != nil {
				return err
			}
		}
	}
}

var signals = map[string]syscall.Signal{"SIGNAL_SIGTERM": syscall.SIGTERM, "SIGNAL_SIGKILL": syscall.SIGKILL}

func (a *adapter) sendSignal(r *http.Request, in processRequest) (empty, error) {
	signal, ok := signals[in.Signal]
	if !ok {
		return empty{}, compat.Invalid("signal", "%.40q is unknown; use SIGNAL_SIGTERM or SIGNAL_SIGKILL", in.Signal)
	}
	pid, err := a.pid(r, in.Process)
	if err != nil {
		return empty{}, err
	}
	return empty{}, a.processes(r).Signal(r.Context(), pid, int(signal))
}
