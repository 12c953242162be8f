package e2b

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gateway/compat"
	"github.com/rung/rung/tiers"
)

type startRequest struct {
	Process processConfig  `json:"process"`
	PTY     map[string]any `json:"pty"`
	Tag     string         `json:"tag"`
	Stdin   *bool          `json:"stdin"`
}

// loginShell is how the SDKs begin every command.
var loginShell = []string{"/bin/bash", "-l", "-c"}

// start runs a command and follows it. The call's timeout is the command's too, even if the client leaves.
func (a *adapter) start(w http.ResponseWriter, r *http.Request) error {
	var asked startRequest
	if err := readSole(r, &asked); err != nil {
		return err
	}
	if asked.PTY != nil {
		return noPTYs()
	}
	f, err := newFollower(w, r)
	if err != nil {
		return err
	}
	command := tiers.Command{
		Argv: append([]string{asked.Process.Program}, asked.Process.Args...), Env: asked.Process.Env, Dir: absolute(asked.Process.Dir),
		Stdin: !isFalse(asked.Stdin), Tag: asked.Tag, Awaited: true, TimeoutMS: f.timeout.Milliseconds(),
	}
	// A login shell's profile would replace PATH, which has the image's programs and the packages'.
	if n := len(loginShell); len(command.Argv) > n && slices.Equal(command.Argv[:n], loginShell) {
		command.Argv = slices.Delete(command.Argv, 1, 2)
	}
	started, err := a.processes(r).Start(r.Context(), command)
	if err != nil {
		return err
	}
	f.pid = started.PID
	_ = f.announce() // If the client has gone, following ends at once.
	a.follow(r, f)
	return nil
}

// attach follows a command that was started before. One that has ended still gives its exit code, and the output that no one had.
func (a *adapter) attach(w http.ResponseWriter, r *http.Request) error {
	var asked processRequest
	if err := readSole(r, &asked); err != nil {
		return err
	}
	f, err := newFollower(w, r)
	if err != nil {
		return err
	}
	if f.pid, err = a.pid(r, asked.Process); err != nil {
		return err
	}
	running, err := a.processes(r).List(r.Context())
	if err != nil {
		return err
	}
	if slices.ContainsFunc(running, func(p tiers.Process) bool { return p.PID == f.pid }) {
		_ = f.announce() // As in start.
	}
	a.follow(r, f)
	return nil
}

func (a *adapter) follow(r *http.Request, f *follower) {
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	late := api.Errorf(api.CodeInvalidRequest, saysLate)
	if f.timeout > 0 {
		defer time.AfterFunc(time.Until(f.deadline), func() { cancel(late) }).Stop()
	} else {
		// With no timeout it may be a server, which a shutdown would wait for in vain.
		go func() {
			select {
			case <-a.Draining:
				cancel(api.Errorf(api.CodeSessionUnavailable, "the server is shutting down, and the command is kept; connect to it again"))
			case <-ctx.Done():
			}
		}()
	}
	stop := f.keepAlive(func() error { return f.event("keepalive", empty{}) })
	defer stop()
	code, err := a.processes(r).Follow(ctx, f.pid, f)
	stop()
	switch cause := context.Cause(ctx); {
	case f.timeout > 0 && !time.Now().Before(f.deadline):
		err = late // The kill may have come first.
	case err == nil:
		err = f.exited(code)
	case api.CodeOf(cause) != "":
		err = cause
	}
	if err != nil {
		f.end(compat.Judge(r, a.explain(r, err)))
	} else {
		f.end(nil)
	}
}

// follower is the tiers.Sink that turns a command's output into events.
type follower struct {
	*stream
	pid       int
	announced bool
	timeout   time.Duration
	deadline  time.Time
}

func newFollower(w http.ResponseWriter, r *http.Request) (*follower, error) {
	f := &follower{stream: newStream(w, streamType)}
	if given := r.Header.Get("Connect-Timeout-Ms"); given != "" {
		// The protocol allows ten digits.
		ms, err := strconv.ParseUint(given, 10, 34)
		if err != nil {
			return nil, compat.Invalid("Connect-Timeout-Ms", "must be a number of milliseconds, of at most ten digits")
		}
		f.timeout = time.Duration(ms) * time.Millisecond
		f.deadline = time.Now().Add(f.timeout)
	}
	return f, nil
}

func (f *follower) event(kind string, body any) error {
	return f.frame(0, map[string]map[string]any{"event": {kind: body}})
}

// announce sends the event that must come first, once.
func (f *follower) announce() error {
	if f.announced {
		return nil
	}
	f.announced = true
	return f.event("start", map[string]int{"pid": f.pid})
}

func (f *follower) tell(kind string, body any) error {
	if err := f.announce(); err != nil {
		return err
	}
	return f.event(kind, body)
}

func (f *follower) Stdout(p []byte) error   { return f.tell("data", map[string][]byte{"stdout": p}) }
func (f *follower) Stderr(p []byte) error   { return f.tell("data", map[string][]byte{"stderr": p}) }
func (f *follower) Result(api.Bundle) error { return nil }

func (f *follower) exited(code int) error {
	status := "exit status " + strconv.Itoa(code)
	end := map[string]any{"exitCode": code, "exited": true, "status": status}
	if code != 0 {
		end["error"] = status
	}
	return f.tell("end", end)
}
