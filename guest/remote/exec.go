package remote

import (
	"context"
	"errors"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/guest/javascript"
	"github.com/rung/rung/guest/protocol"
	"github.com/rung/rung/tiers"
)

const (
	// grace is how long the agent has, past a timeout or a cancellation, to stop
	// the program and send its files. A starved or emulated guest needs much of it.
	grace = 20 * time.Second
	// cellGrace adds the time that an interpreter has to heed an interrupt. More is at stake, too.
	cellGrace = 90 * time.Second
)

// Exec runs a program, as tiers.Sandbox's Exec does. If the agent fails to end
// a run that timed out or was stopped, the client closes itself and still
// gives that outcome. If the sandbox dies mid-run, the sink has all that came
// before, and the error wraps ErrLost.
func (c *Client) Exec(ctx context.Context, program *tiers.Program, sink tiers.Sink) (*tiers.Outcome, error) {
	request, code, err := c.describe(ctx, program, javascript.Prepare)
	if ctx.Err() != nil {
		return tiers.Killed(api.StatusCancelled), nil
	} else if err != nil {
		return nil, err
	}
	k := c.open()
	defer k.close()
	l := line{client: c, out: c.out, call: k.id, next: k.next, grace: grace}
	return l.execute(ctx, &request, &request, code, program, sink)
}

// line carries one execution: a call on the channel, or a cell's own stream.
type line struct {
	client *Client
	out    *protocol.Writer
	call   uint64
	next   func() (protocol.Frame, error)
	grace  time.Duration
}

// execute sends opening, which is or holds request, and follows the program to its end.
func (l line) execute(ctx context.Context, opening any, request *protocol.Exec, code []byte, program *tiers.Program, sink tiers.Sink) (*tiers.Outcome, error) {
	request.UnixNano = time.Now().UnixNano()
	w := watch(l, request.Limits.Timeout()+uploadTime(program))
	defer w.finish()
	defer context.AfterFunc(ctx, func() { w.stop(api.StatusCancelled) })()
	// Sending runs beside receiving, as the agent may refuse a program before it has read all of it.
	go func() {
		defer close(w.sent)
		l.send(opening, code, program)
	}()

	events := receiver{sink: sink, watchdog: w}
	err := events.receive(l)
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

type preparer func(ctx context.Context, language string, code []byte) ([]byte, error)

func (c *Client) describe(ctx context.Context, program *tiers.Program, prepare preparer) (protocol.Exec, []byte, error) {
	request := protocol.Exec{Language: program.Language, Args: program.Args, Env: program.Env, Limits: c.limits}
	switch program.Language {
	case api.Python, api.Bash:
	case api.JavaScript, api.TypeScript:
		code, err := prepare(ctx, program.Language, program.Code)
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

func (l line) send(opening any, code []byte, program *tiers.Program) {
	l.out.JSON(l.call, protocol.KindExec, opening)
	l.out.Bytes(l.call, protocol.KindCode, code)
	l.out.Bytes(l.call, protocol.KindStdin, program.Stdin)
	for _, f := range program.Files {
		l.out.JSON(l.call, protocol.KindFile, protocol.File{Path: f.Path, Size: int64(len(f.Data)), ReadOnly: f.ReadOnly})
		l.out.Bytes(l.call, protocol.KindContent, f.Data)
	}
	l.out.Bytes(l.call, protocol.KindStart, nil)
	// A cell that is refused isn't read to its end.
	if err := l.out.Flush(); err != nil && !errors.Is(err, protocol.ErrUnread) {
		_ = l.client.lose(err)
	}
}
