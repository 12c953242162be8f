package javascript

import (
	"context"
	"encoding/gob"
	"errors"
	"os/exec"
	"syscall"
	"time"

	"github.com/rung/rung/internal/child"
)

const (
	// idleCompiler is how long an unused compiler is kept.
	idleCompiler = 30 * time.Second
	// reusableBytes is the most code after which a compiler is kept, with the heap that it grew.
	reusableBytes = 128 << 10
)

// jobs is received from by the goroutines of idle compilers.
var jobs = make(chan job)

type job struct {
	ctx    context.Context
	source source
	answer chan compiled
}

// compile hands TypeScript to an idle compiler, or else to a new one.
func compile(ctx context.Context, in source) (compiled, error) {
	j := job{ctx, in, make(chan compiled, 1)}
	select {
	case jobs <- j:
	default:
		c, err := startCompiler()
		if err != nil {
			return compiled{}, err
		}
		go c.serve(j)
	}
	out, answered := <-j.answer
	switch {
	case ctx.Err() != nil:
		return compiled{}, ctx.Err()
	case !answered:
		return compiled{}, errors.New("the compiler's process was killed")
	}
	return out, nil
}

// compiler is the server's end of a child process that runs serveCompiler.
type compiler struct {
	cmd *exec.Cmd
	in  *gob.Encoder
	out *gob.Decoder
}

func startCompiler() (*compiler, error) {
	cmd := child.Self(context.Background(), compilerName)
	cmd.Env, cmd.Dir = []string{"GOMAXPROCS=1"}, "/"
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, errors.Join(err, stdin.Close())
	}
	return &compiler{cmd, gob.NewEncoder(stdin), gob.NewDecoder(stdout)}, child.Start(cmd)
}

func (c *compiler) kill() { _ = c.cmd.Process.Kill() }

// serve does jobs until none comes for a while, and then ends the process.
func (c *compiler) serve(j job) {
	for c.do(j) {
		select {
		case j = <-jobs:
			continue
		case <-time.After(idleCompiler):
		}
		break
	}
	c.kill()
	_ = c.cmd.Wait()
}

// do answers one job, and says whether the compiler is fit for another.
func (c *compiler) do(j job) bool {
	defer close(j.answer)
	stop := context.AfterFunc(j.ctx, c.kill)
	var out compiled
	if c.in.Encode(j.source) == nil && c.out.Decode(&out) == nil {
		reusable := stop() && len(j.source.Code)+len(out.Code) <= reusableBytes
		j.answer <- out
		return reusable
	}
	stop()
	// At its limits the compiler exits with 2, or faults. SIGKILL and 1 aren't the code's doing.
	_ = c.cmd.Wait()
	if state := c.cmd.ProcessState; state != nil && state.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL && state.ExitCode() != 1 {
		j.answer <- tooComplex()
	}
	return false
}
