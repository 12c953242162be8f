// Package worker is the process that runs one tenant's Wasm programs, one at
// a time. It loads its engine, gives up the host, and only then reads a job.
package worker

import (
	"context"
	"errors"
	"io"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/rung/rung/internal/confine"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/wasm/engine"
	"github.com/rung/rung/wasm/wasi"
	"github.com/rung/rung/wasm/wire"
	"golang.org/x/sys/unix"
)

// runner is an interpreter's instance, or a caller's module.
type runner interface {
	// Run's error is a *wasi.End, or else says why the program is invalid.
	Run(ctx context.Context, program *tiers.Program, memoryBytes uint64) (engine.Ending, error)
	MemoryBytes() uint64
	Reset(ctx context.Context) error
}

type worker struct {
	*channel
	system *wasi.System
	runner runner
}

func newChannel() *channel { return &channel{conn: wire.NewConn(socket{}, math.MaxUint32)} }

// ServeInterpreter runs jobs on a cached interpreter until the host hangs up.
func ServeInterpreter(ctx context.Context, cache engine.Cache) error {
	host := newChannel()
	// Loading makes garbage that one collection at its end is enough for.
	usual := debug.SetGCPercent(-1)
	instance, err := cache.Load(ctx, host)
	if err != nil {
		return err
	}
	debug.SetGCPercent(usual)
	debug.FreeOSMemory()
	return (&worker{host, instance.System, instance}).serve(ctx, false)
}

// ServeModule runs jobs on a caller's own module, which the first of them brings.
func ServeModule(ctx context.Context) error {
	host := newChannel()
	host.eager = true
	system := &wasi.System{Host: host}
	module, err := engine.NewCommand(ctx, system)
	if err != nil {
		return err
	}
	return (&worker{host, system, module}).serve(ctx, true)
}

func (w *worker) serve(ctx context.Context, compiles bool) error {
	// Short of memory, the kernel should take a worker before the gateway.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
	runtime.GOMAXPROCS(1)
	if err := confine.Apply(compiles); err != nil {
		return err
	}
	w.send(wire.Ready, nil)
	w.flush()
	for {
		kind, payload, err := w.conn.Read()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case kind == wire.Stop:
			continue // Its run has ended.
		}
		job, err := wire.ParseJob(payload)
		if err != nil {
			return err
		}
		report := w.run(ctx, job)
		w.send(wire.Done, report.Append)
		w.flush()
		if err := w.clean(ctx, len(payload)); err != nil {
			return err
		}
	}
}

func (w *worker) run(ctx context.Context, job *wire.Job) *wire.Report {
	w.checked = time.Now()
	before := cpuTime()
	if err := w.system.Start("main.wasm", &job.Program, job.WorkspaceBytes); err != nil {
		return &wire.Report{Invalid: "files: " + err.Error() + "; raise limits.workspace_mb"}
	}
	ending, err := w.runner.Run(ctx, &job.Program, uint64(job.MemoryBytes))
	report := &wire.Report{
		ExitCode: ending.ExitCode, Exception: ending.Exception, CPU: cpuTime() - before, PeakMemory: int64(w.runner.MemoryBytes()),
	}
	if end, ok := errors.AsType[*wasi.End](err); ok {
		report.ExitCode, report.Killed, report.Need = end.ExitCode, end.Killed, end.Need
	} else if err != nil {
		report.Invalid = "code: " + err.Error()
	}
	if report.Need == "" {
		w.sendFiles(job.Files)
	}
	return report
}

func (w *worker) sendFiles(placed []tiers.File) {
	var harvest tiers.Harvest
	w.system.FS.Harvest(placed, &harvest)
	for _, f := range harvest.Files {
		w.send(wire.File, func(b []byte) []byte { return wire.AppendPair(b, f.Path, f.Data) })
	}
	for _, f := range harvest.Skipped {
		w.send(wire.Skipped, func(b []byte) []byte { return wire.AppendPair(b, f.Path, []byte(f.Reason)) })
	}
}

// clean readies the next run while the host answers the last. After a large
// one it returns memory to the system, as an idle worker collects no garbage.
func (w *worker) clean(ctx context.Context, jobBytes int) error {
	large := int64(jobBytes)+w.system.FS.Written() > 8<<20
	err := w.runner.Reset(ctx)
	if large {
		_ = w.system.Start("", &tiers.Program{}, 0)
		debug.FreeOSMemory()
	}
	return err
}

func cpuTime() time.Duration {
	var usage unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_SELF, &usage) // Unlike ClockGettime, it doesn't wake the runtime's monitor.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
