package remote

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/guest/javascript"
	"github.com/rung/rung/guest/protocol"
	"github.com/rung/rung/tiers"
)

// grace is how long the agent has, past a timeout or a cancellation, to stop
// the program and send its files. A starved or emulated guest needs much of it.
const grace = 20 * time.Second

// Exec runs a program, as tiers.Sandbox's Exec does. If the agent fails to end
// a run that timed out or was stopped, the client closes itself and still
// gives that outcome. If the sandbox dies mid-run, the sink has all that came
// before, and the error wraps ErrLost.
func (c *Client) Exec(ctx context.Context, program *tiers.Program, sink tiers.Sink) (*tiers.Outcome, error) {
	request, code, err := c.describe(ctx, program)
	if ctx.Err() != nil {
		return tiers.Killed(api.StatusCancelled), nil
	} else if err != nil {
		return nil, err
	}
	k := c.open()
	defer k.close()
	w := watch(k, c.limits.Timeout()+uploadTime(program))
	defer w.finish()
	defer context.AfterFunc(ctx, func() { w.stop(api.StatusCancelled) })()
	// Sending runs beside receiving, as the agent may refuse a program before it has read all of it.
	go func() {
		defer close(w.sent)
		k.send(request, code, program)
	}()

	events := receiver{sink: sink, stop: w.stop}
	err = events.receive(k)
	stopped := w.finish()
	switch {
	case events.sinkErr != nil && !errors.Is(events.sinkErr, tiers.ErrOutputLimit):
		return nil, events.sinkErr
	case stopped != "" && (err == nil || errors.Is(err, ErrLost)):
		events.outcome.Kill(stopped)
	case err != nil:
		return nil, err
	}
	return &events.outcome, nil
}

func (c *Client) describe(ctx context.Context, program *tiers.Program) (protocol.Exec, []byte, error) {
	request := protocol.Exec{Language: program.Language, Args: program.Args, Env: program.Env, Limits: c.limits}
	switch program.Language {
	case api.Python, api.Bash:
	case api.JavaScript, api.TypeScript:
		code, err := javascript.Prepare(ctx, program.Language, program.Code)
		return request, code, err
	default:
		commands, ok := c.image.Languages[program.Language]
		if !ok {
			return request, nil, api.Errorf(api.CodeTierUnsuitable, "the image declares no language %q: choose an image that does", program.Language)
		}
		request.Commands = &commands
	}
	return request, program.Code, nil
}

// uploadTime allows a second for each MiB, as the agent's clock starts only once it has everything.
func uploadTime(program *tiers.Program) time.Duration {
	size := len(program.Stdin)
	for _, f := range program.Files {
		size += len(f.Data)
	}
	return time.Duration(size>>20) * time.Second
}

func (k *call) send(request protocol.Exec, code []byte, program *tiers.Program) {
	out := k.client.out
	request.UnixNano = time.Now().UnixNano()
	out.JSON(k.id, protocol.KindExec, request)
	out.Bytes(k.id, protocol.KindCode, code)
	out.Bytes(k.id, protocol.KindStdin, program.Stdin)
	for _, f := range program.Files {
		out.JSON(k.id, protocol.KindFile, protocol.File{Path: f.Path, Size: int64(len(f.Data)), ReadOnly: f.ReadOnly})
		out.Bytes(k.id, protocol.KindContent, f.Data)
	}
	out.Bytes(k.id, protocol.KindStart, nil)
	if err := out.Flush(); err != nil {
		_ = k.client.lose(err)
	}
}

// watchdog ends an execution on the host's own authority.
type watchdog struct {
	call *call
	// sent is closed once the whole program is on its way.
	sent chan struct{}

	mu       sync.Mutex
	backstop *time.Timer
	stopped  api.Status
	finished bool
}

func watch(k *call, timeout time.Duration) *watchdog {
	w := &watchdog{call: k, sent: make(chan struct{})}
	w.backstop = time.AfterFunc(timeout+grace, func() {
		w.stop(api.StatusTimeout)
		_ = k.client.lose(errors.New("its agent didn't end the run"))
	})
	return w
}

// stop asks the agent to kill the program. The first reason stands.
func (w *watchdog) stop(why api.Status) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stopped != "" || w.finished {
		return
	}
	if w.stopped = why; why == api.StatusTimeout {
		return
	}
	w.backstop.Reset(grace)
	go func() {
		<-w.sent
		w.call.client.out.Bytes(w.call.id, protocol.KindCancel, nil)
		_ = w.call.client.out.Flush() // The reader notices a broken channel too.
	}()
}

// finish disarms the watchdog, and says why it stopped the program, if it did.
func (w *watchdog) finish() api.Status {
	<-w.sent
	w.mu.Lock()
	defer w.mu.Unlock()
	w.finished = true
	w.backstop.Stop()
	return w.stopped
}
