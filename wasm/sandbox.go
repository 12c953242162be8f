package wasm

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/guest/javascript"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/wasm/wire"
)

const (
	// An interpreter answers Stop within milliseconds, and then has its files to send.
	// A caller's module answers only if it is writing or asleep.
	interpreterGrace = 2 * time.Second
	moduleGrace      = 50 * time.Millisecond
	// overheadBytes is what a worker may allocate beyond the run's own limits. Compiling a large module takes the most.
	overheadBytes = 1536 << 20
)

var (
	errTimeout = errors.New("the run's time is up")
	errUnsent  = errors.New("the worker had gone before the run")
	errDied    = api.Errorf(api.CodeInternal, "the wasm sandbox died before its program had ended; run it again, and see the server's log for the cause")
)

// sandbox is a slot and a worker. Each Exec starts from the snapshot.
type sandbox struct {
	tier   *Tier
	key    groupKey
	limits api.Limits
	info   tiers.Info
	worker *process
	// grace is how long a worker has to answer Stop before it is killed.
	grace time.Duration
}

func (s *sandbox) Info() tiers.Info { return s.info }

func (s *sandbox) Release() {
	s.putWorker()
	s.tier.queue.Leave(s.key.tenant)
}

func (s *sandbox) takeWorker(ctx context.Context, deadline time.Time) (err error) {
	s.putWorker()
	s.worker, s.info.Warm, err = s.tier.pool.take(ctx, s.key, deadline)
	if err == nil && s.key.engine != moduleEngine {
		s.info.Runtime = s.worker.runtime
	}
	return err
}

func (s *sandbox) putWorker() {
	if s.worker != nil {
		s.tier.pool.put(s.worker)
		s.worker = nil
	}
}

func (s *sandbox) Exec(ctx context.Context, program *tiers.Program, sink tiers.Sink) (*tiers.Outcome, error) {
	if s.key.engine == moduleEngine {
		s.putWorker()
		s.key.module = sha256.Sum256(program.Code)
	}
	if program.Language == api.JavaScript || program.Language == api.TypeScript {
		prepared := *program
		var err error
		if prepared.Code, err = javascript.Prepare(ctx, program.Language, program.Code); ctx.Err() != nil {
			return tiers.Killed(api.StatusCancelled), nil
		} else if err != nil {
			return nil, err
		}
		program = &prepared
	}
	for attempt := 0; ; attempt++ {
		if s.worker == nil || !s.worker.alive() {
			if err := s.takeWorker(ctx, time.Now().Add(s.limits.QueueTimeout())); err != nil {
				return nil, err
			}
		}
		outcome, err := s.exec(ctx, program, sink)
		if !errors.Is(err, errUnsent) {
			return outcome, err
		}
		// Every idle worker may have been killed at once.
		if attempt == s.tier.options.MaxWorkers {
			return nil, s.died(err)
		}
	}
}

func (s *sandbox) exec(ctx context.Context, program *tiers.Program, sink tiers.Sink) (*tiers.Outcome, error) {
	w := s.worker
	job := wire.Job{Program: *program, MemoryBytes: s.limits.MemoryMB << 20, WorkspaceBytes: s.limits.WorkspaceMB << 20}
	// There are three writable places, and a file's buffer can be twice its size while it grows.
	if err := w.allowMemory(uint64(overheadBytes + job.MemoryBytes + 4*job.WorkspaceBytes)); err != nil {
		return nil, fmt.Errorf("%w: %w", errUnsent, w.failure(err))
	}
	if w.engine == moduleEngine && w.hasModule {
		job.Code = nil
	}

	run := execution{conn: w.conn, sink: sink}
	ctx, run.stop = context.WithCancelCause(ctx)
	defer run.stop(nil)
	timer := time.AfterFunc(s.limits.Timeout(), func() { run.stop(errTimeout) })
	defer timer.Stop()

	// Stop must follow the job, but the deadline must also free a write to a worker that is stuck.
	w.conn.Add(wire.Run, job.Append)
	sent, stopped := make(chan struct{}), make(chan struct{})
	disarm := context.AfterFunc(ctx, func() {
		defer close(stopped)
		_ = w.socket.SetDeadline(time.Now().Add(s.grace))
		<-sent
		w.conn.Add(wire.Stop, nil)
		_ = w.conn.Flush() // If this fails, so does the read.
	})
	err := w.conn.Flush()
	close(sent)
	if err == nil {
		err = run.receive()
	}
	// The kernel gives these only if the worker ended with some of the job unread.
	if ctx.Err() == nil && (errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET)) {
		err = errUnsent
	}
	if !disarm() {
		<-stopped
		_ = w.socket.SetDeadline(time.Time{})
	}
	if err != nil {
		err = w.failure(err)
	}
	return s.conclude(&run, context.Cause(ctx), err)
}

// conclude makes the result from what the worker reported, why it was stopped, and how it failed.
func (s *sandbox) conclude(run *execution, cause, failure error) (*tiers.Outcome, error) {
	outcome, report := &run.outcome, run.report
	switch {
	case failure == nil:
		outcome.Exception, outcome.CPU, outcome.PeakMemory = report.Exception, report.CPU, report.PeakMemory
		outcome.Exit(report.ExitCode)
	case errors.Is(failure, os.ErrDeadlineExceeded):
		report = &wire.Report{Killed: api.StatusCancelled}
	case ranOutOfMemory(failure):
		report = &wire.Report{Killed: api.StatusMemoryLimit}
	case errors.Is(failure, errUnsent):
		return nil, failure
	default:
		return nil, s.died(failure)
	}
	if report.Invalid != "" {
		if s.worker.engine == moduleEngine {
			s.worker.kill() // Invalid modules mustn't crowd out useful workers.
		}
		return nil, api.Errorf(api.CodeInvalidRequest, "%s", report.Invalid)
	}
	// A run that was stopped may have been stopped before its module was compiled, but then its worker is dead.
	s.worker.hasModule = true
	switch {
	case report.Need != "":
		return nil, &tiers.NeedError{Need: report.Need}
	case errors.Is(run.refused, tiers.ErrOutputLimit):
		outcome.Kill(api.StatusOutputLimit)
	case report.Killed == api.StatusCancelled && errors.Is(cause, errTimeout):
		outcome.Kill(api.StatusTimeout)
	case report.Killed != "":
		outcome.Kill(report.Killed)
	}
	return outcome, nil
}

// died logs why a worker failed, and gives the caller an error without the host's details.
func (s *sandbox) died(why error) error {
	s.tier.options.Log.Error("a Wasm worker died during a run", "error", why)
	return errDied
}

// ranOutOfMemory reads the Go runtime's account of a crash.
func ranOutOfMemory(failure error) bool {
	return strings.Contains(failure.Error(), "out of memory") || strings.Contains(failure.Error(), "cannot allocate memory")
}
