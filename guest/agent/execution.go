package agent

import (
	"fmt"
	"slices"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/guest/bash"
	"github.com/rung/rung/guest/protocol"
	"github.com/rung/rung/tiers"
)

// execution is one program, from its first frame to its last.
type execution struct {
	*agent
	out     *protocol.Writer
	call    uint64
	request protocol.Exec

	code, stdin []byte
	header      protocol.Joiner
	upload      *upload
	// refused is the first reason why the program can't be run.
	refused error

	cancel chan struct{}
	// done is nil until the program is started, and closed when nothing is left of it.
	done    chan struct{}
	timeout <-chan time.Time
	exit    protocol.Exit
}

func (a *agent) begin(out *protocol.Writer, call uint64, request protocol.Exec) error {
	if a.cloned {
		return errCloned
	} else if a.isKept() {
		return errKept
	}
	a.current = &execution{agent: a, out: out, call: call, request: request, cancel: make(chan struct{}, 1)}
	a.current.refused = a.workspace.resize(request.Limits.WorkspaceMB)
	return nil
}

// take handles one of the call's later frames.
func (e *execution) take(frame protocol.Frame) {
	switch {
	case frame.Kind == protocol.KindCancel:
		e.stop()
	case e.done != nil:
	case frame.Kind == protocol.KindStart:
		e.done = make(chan struct{})
		go e.run()
	case e.refused != nil:
	case frame.Kind == protocol.KindCode:
		e.code = append(e.code, frame.Payload...)
	case frame.Kind == protocol.KindStdin:
		e.stdin = append(e.stdin, frame.Payload...)
	default:
		e.refused = e.takeFile(frame)
	}
}

func (e *execution) takeFile(frame protocol.Frame) error {
	if frame.Kind == protocol.KindContent && e.upload != nil {
		return e.upload.write(frame.Payload, !frame.More)
	}
	message, whole, err := e.header.Add(frame)
	if !whole {
		return err
	}
	return decoded(message, func(file protocol.File) (err error) {
		e.upload, err = e.workspace.create(file)
		return err
	})
}

func (e *execution) stop() {
	select {
	case e.cancel <- struct{}{}:
	default:
	}
}

func (e *execution) abandon() {
	if e.stop(); e.done != nil {
		<-e.done
	}
	if e.upload != nil {
		e.upload.file.Close()
	}
}

func (e *execution) run() {
	defer close(e.done)
	err := e.refused
	if err == nil {
		err = e.runCaged()
	}
	if err != nil {
		fail(e.out, e.call, err)
		return
	}
	e.workspace.harvest(e.out, e.call)
	e.out.JSON(e.call, protocol.KindDone, e.exit)
	_ = e.out.Flush() // The next read notices a broken channel.
	e.children.sweep()
}

func (e *execution) runCaged() error {
	if e.Cage == nil {
		return e.runProgram()
	}
	kills := e.Cage.OOMKills()
	if err := e.Cage.Limit(e.request.Limits); err != nil {
		return fmt.Errorf("applying the limits: %w", err)
	}
	err := e.runProgram()
	// A program that got over the loss of a child keeps its own status.
	if (e.exit.Code != 0 || e.exit.Killed == api.StatusTimeout) && e.Cage.OOMKills() > kills {
		e.exit.Killed = api.StatusMemoryLimit
	}
	return err
}

func (e *execution) runProgram() error {
	timer := time.NewTimer(e.request.Limits.Timeout())
	defer timer.Stop()
	e.timeout = timer.C
	env := e.programEnv(e.request.Limits, e.request.Env)
	if e.request.Commands != nil {
		return e.runCommands(*e.request.Commands, overlay(e.env, env))
	}
	r, err := e.takeRunner(e.request, env)
	if err != nil {
		return err
	}
	e.exit.CPUMicros = -r.spentMicros
	start := func() {
		r.tell(job{Type: "run", Language: e.request.Language, Code: string(e.code), Args: append([]string{}, e.request.Args...), Env: env})
	}
	if r.runtime == protocol.Shell {
		if err := bash.Stage(runnersDir+"/bash", e.code, e.request.Args, env); err != nil {
			r.close()
			return err
		}
		start = func() { _, _ = r.control.WriteString("run\n") }
	}
	e.supervise(r.process, e.stdin, start)
	return nil
}

// runCommands runs one of the image's own languages.
func (e *execution) runCommands(commands protocol.Commands, env map[string]string) error {
	e.dropSpare()
	source, err := e.workspace.create(protocol.File{Path: commands.File})
	if err == nil {
		err = source.write(e.code, true)
	}
	step := func(argv []string, stdin []byte) {
		var p *process
		if p, err = e.spawn(argv, env, tiers.Workspace, e.request.Limits.Processes, false); err == nil {
			e.supervise(p, stdin, func() {})
		}
	}
	if err == nil && len(commands.Compile) > 0 {
		step(commands.Compile, nil)
		e.children.sweep()
		// What the compiler made isn't the program's doing.
		e.workspace.acceptChanges()
	}
	if err == nil && e.exit.Code == 0 && e.exit.Killed == "" {
		step(slices.Concat(commands.Run, e.request.Args), e.stdin)
	}
	return err
}
