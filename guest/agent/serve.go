package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rung/rung/api"
	"github.com/rung/rung/guest/protocol"
	"github.com/rung/rung/tiers"
)

// agent is the state that outlives connections. The goroutine that reads the
// channel owns it, except while it is lent to a running execution.
type agent struct {
	Options
	children  *children
	workspace *workspace
	env       map[string]string

	// spare is the runner that waits for a program, if any.
	spare *runner
	// warmed is the runtime that the host last asked for.
	warmed protocol.Runtime
	// cloned is true from a checkpoint until fresh entropy has come.
	cloned   bool
	current  *execution
	kept     kept
	commands commands
	// tunnel is nil until this connection's first stream.
	tunnel *protocol.Tunnel
	outfit outfit
}

// Serve mounts the sandbox's writable places, then answers the host until
// Accept fails. The program's main must begin with ConfineIfAsked.
func Serve(options Options) error {
	// Anywhere else, the agent's kills and mounts would hit bystanders.
	if os.Getpid() != 1 {
		return errors.New("the agent runs only as PID 1 of a sandbox")
	}
	// With one thread at work, an event costs no wake-ups between threads.
	runtime.GOMAXPROCS(1)
	unix.Umask(0o022)
	space, err := mountWorkspace()
	if err != nil {
		return err
	}
	if err := installRunners(); err != nil {
		return err
	}
	a := &agent{Options: options, children: adoptChildren(), workspace: space, env: environment(nil)}
	a.rehearse()
	for {
		conn, err := options.Accept()
		if err != nil {
			return err
		}
		if file, ok := conn.(*os.File); ok {
			conn = newQuietFile(file)
		}
		a.converse(conn)
		conn.Close()
		a.abandon()
	}
}

// Inherited is an Accept for the socket on protocol.ChannelFD. It gives io.EOF once the host has closed that.
func Inherited() func() (io.ReadWriteCloser, error) {
	taken := false
	return func() (io.ReadWriteCloser, error) {
		if taken {
			return nil, io.EOF
		}
		taken = true
		unix.CloseOnExec(protocol.ChannelFD)
		if err := unix.SetNonblock(protocol.ChannelFD, true); err != nil {
			return nil, fmt.Errorf("descriptor %d isn't the channel: %w", protocol.ChannelFD, err)
		}
		return os.NewFile(protocol.ChannelFD, "channel"), nil
	}
}

// converse serves one connection until it ends.
func (a *agent) converse(conn io.ReadWriter) {
	in, out := protocol.NewReader(conn), protocol.NewWriter(conn)
	var request protocol.Joiner
	var joining uint64
	defer a.closeTunnel()
	for {
		frame, err := in.Next()
		if err != nil {
			return
		}
		if id, ok := protocol.TunnelOf(frame); ok {
			if a.takeStreamFrame(out, id, frame) != nil {
				return
			}
			continue
		}
		if frame.Kind >= protocol.KindCode {
			if a.current != nil && a.current.call == frame.Call {
				a.current.take(frame)
			}
			continue
		}
		if frame.Call != joining {
			request, joining = protocol.Joiner{}, frame.Call
		}
		message, whole, err := request.Add(frame)
		if whole {
			err = a.handle(out, frame, message)
		}
		if err != nil {
			fail(out, frame.Call, err)
		}
	}
}

func (a *agent) handle(out *protocol.Writer, frame protocol.Frame, message []byte) (err error) {
	if frame.Kind != protocol.KindPing {
		a.abandon()
	}
	switch frame.Kind {
	case protocol.KindHello:
		a.closeTunnel()
		err = decoded(message, a.hello)
	case protocol.KindWarm:
		err = decoded(message, a.warm)
	case protocol.KindCheckpoint:
		a.quietTunnel()
		a.prepareCheckpoint()
	case protocol.KindRestored:
		err = decoded(message, a.restored)
	case protocol.KindExec:
		return decoded(message, func(request protocol.Exec) error {
			if err := a.setClock(request.UnixNano); err != nil {
				return err
			}
			return a.begin(out, frame.Call, request)
		})
	}
	if err == nil {
		out.Bytes(frame.Call, protocol.KindDone, nil)
		_ = out.Flush() // The next read notices a broken channel.
	}
	return err
}

func decoded[T any](message []byte, use func(T) error) error {
	var value T
	if err := json.Unmarshal(message, &value); err != nil {
		return err
	}
	return use(value)
}

func failureOf(err error) protocol.Failure {
	failure := protocol.Failure{Message: err.Error()}
	if refusal, ok := errors.AsType[*api.Error](err); ok {
		failure = protocol.Failure{Code: refusal.Code, Message: refusal.Message}
	}
	failure.Message = failure.Message[:min(len(failure.Message), 4000)]
	return failure
}

func fail(out *protocol.Writer, call uint64, err error) {
	out.JSON(call, protocol.KindFailed, failureOf(err))
	_ = out.Flush() // The next read notices a broken channel.
}

func (a *agent) hello(h protocol.Hello) error {
	if h.Version != protocol.Version {
		return fmt.Errorf("it speaks protocol %d, not %d: install rung and rung-guest from the same build", protocol.Version, h.Version)
	}
	a.kept.mu.Lock()
	defer a.kept.mu.Unlock()
	a.env = environment(h.Env)
	return nil
}

// environment is what every runner starts with.
func environment(image []string) map[string]string {
	env := tiers.BaseEnv()
	for _, name := range threadVariables {
		env[name] = "1"
	}
	for _, pair := range image {
		if name, value, ok := strings.Cut(pair, "="); ok {
			env[name] = value
		}
	}
	return env
}

// abandon ends the current execution, if any, and takes the agent's state back from it.
func (a *agent) abandon() {
	if a.current != nil {
		a.current.abandon()
		a.current = nil
	}
}
