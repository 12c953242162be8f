package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/rung/rung/api"
)

// contender is one way to run a program: Rung, or something to compare it with.
type contender struct {
	name string
	// about has its version, and whatever else a reader needs in order to judge its figures.
	about string
	// run's error is the contender's own. A program that fails has a Fault.
	run  func(program) (outcome, error)
	stop func()
}

// outcome is how one program ended.
type outcome struct {
	Took          time.Duration
	Stdout, Fault string
}

// judged counts a program that didn't print what it should as failed.
func (o outcome) judged(p program) outcome {
	if o.Fault == "" && !strings.HasSuffix("\n"+o.Stdout, "\n"+p.stdout) {
		o.Fault = fmt.Sprintf("it should print %q, and gave %.200q", p.stdout, o.Stdout)
	}
	return o
}

// ended judges an exit. JavaScript's tests use console.assert, which only writes to stderr.
func ended(p program, took time.Duration, status, stdout, stderr string) outcome {
	if status == "" && (p.language != api.JavaScript || stderr == "") {
		return outcome{Took: took, Stdout: stdout}
	}
	return outcome{took, stdout, strings.TrimSpace(status + "\n" + stderr)}
}

func replied(p program, took time.Duration, reply api.RunReply) outcome {
	if reply.Status == api.StatusOK {
		return ended(p, took, "", reply.Stdout, reply.Stderr)
	}
	return ended(p, took, fmt.Sprint("status ", reply.Status), reply.Stdout, reply.Stderr)
}

// onWasm is Rung over HTTP, with every program pinned so that none climbs.
func (s *server) onWasm() contender {
	return contender{name: "Rung", run: func(p program) (o outcome, err error) {
		start := time.Now()
		err = s.post(s.key, p, api.Wasm, func(body []byte) error {
			took := time.Since(start)
			var reply api.RunReply
			err := json.Unmarshal(body, &reply)
			o = replied(p, took, reply)
			return err
		})
		if api.CodeOf(err) == api.CodeTierUnsuitable {
			return outcome{Took: time.Since(start), Fault: err.Error()}, nil
		}
		return o, err
	}}
}

// process starts a command for each program, with the code as its last argument. It is safe for concurrent use.
func (b *bench) process(ctx context.Context, name string, command ...string) contender {
	return contender{name: name, stop: func() {}, run: func(p program) (outcome, error) {
		limited, cancel := context.WithTimeout(ctx, api.DefaultLimits().Timeout())
		defer cancel()
		var stdout, stderr strings.Builder
		cmd := exec.CommandContext(limited, command[0], slices.Concat(command[1:], []string{p.code})...)
		cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = b.scratch, []string{"LANG=C.UTF-8"}, &stdout, &stderr
		start, status := time.Now(), ""
		err := cmd.Run()
		if exit, ok := errors.AsType[*exec.ExitError](err); ok {
			status, err = exit.Error(), ctx.Err()
		}
		return ended(p, time.Since(start), status, stdout.String(), stderr.String()), err
	}}
}

func (b *bench) barePython(ctx context.Context) contender {
	return b.process(ctx, "A bare process", b.python, "-I", "-c")
}

// sum runs a new variant of print(1+1), which must succeed.
func (c contender) sum() (time.Duration, error) {
	p := sum(python)
	o, err := c.run(p)
	if err == nil && (o.Fault != "" || o.Stdout != p.stdout) {
		err = fmt.Errorf("%s: %s should print %q, and gave %.200q %.2000s", c.name, p.code, p.stdout, o.Stdout, o.Fault)
	}
	return o.Took, err
}

// summing drops the time.
func (c contender) summing() error {
	_, err := c.sum()
	return err
}

// sums adds the times of at least one variant, and of as many more as begin within a spell.
func (c contender) sums(times *samples, spell time.Duration) error {
	for end := time.Now().Add(spell); ; {
		took, err := c.sum()
		if err != nil {
			return err
		}
		if *times = append(*times, took); time.Now().After(end) {
			return nil
		}
	}
}
