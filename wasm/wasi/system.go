// Package wasi is WASI preview 1 over a run's memory-only file system. Rung has
// its own because wazero's keeps descriptors where a reset can't reach them.
package wasi

import (
	"maps"
	"os"
	"slices"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/wasm/memfs"
)

// Host is the world outside a run. Its methods may end the run with Abort.
type Host interface {
	// Write takes what the program wrote to descriptor 1 or 2.
	Write(fd int, p []byte)
	Result(api.Bundle)
	// Sleep passes the time, unless the run is stopped first.
	Sleep(time.Duration)
	// Tick is called now and then while an interpreter computes.
	Tick()
}

// End is why a run ended before its entry point returned. One field is set, or none for exit code 0.
type End struct {
	ExitCode int
	// Killed is the limit that was passed, or StatusCancelled.
	Killed api.Status
	// Need is what the program needs that Wasm lacks.
	Need string
}

func (e *End) Error() string { return "the run ended early" }

// Abort unwinds the guest from inside a host function. wazero returns the End as the call's error.
func Abort(end End) { panic(&end) }

// System is all of a run's state outside its linear memory.
type System struct {
	Host Host
	FS   *memfs.FS
	// Stdin is the input that hasn't been read.
	Stdin []byte
	// Interpreted is true for an interpreter, whose program can climb. For a
	// caller's own module, what WASI lacks is an ordinary error.
	Interpreted bool
	// Library, if set, is files that every run can read.
	Library *memfs.Library

	args, env   []string
	descriptors []*descriptor
	clock       clock
}

// Start forgets the last run, and sets up a program's files, input and descriptors.
func (s *System) Start(name string, program *tiers.Program, workspaceBytes int64) error {
	*s = System{
		Host: s.Host, Interpreted: s.Interpreted, Library: s.Library, FS: memfs.New(workspaceBytes), Stdin: program.Stdin,
		descriptors: []*descriptor{{stream: 0, readable: true}, {stream: 1, writable: true}, {stream: 2, writable: true}},
	}
	s.FS.Include(s.Library)
	s.clock.start()
	s.args = append([]string{name}, program.Args...)
	env := tiers.BaseEnv()
	maps.Copy(env, program.Env)
	for _, key := range slices.Sorted(maps.Keys(env)) {
		s.env = append(s.env, key+"="+env[key])
	}

	if s.Interpreted {
		s.FS.Foreign = func(path string) { s.lacks("the path " + path) }
		s.preopen("/", "/")
	} else {
		// C and Rust resolve a relative path against ".", and know no working directory.
		s.preopen(".", tiers.Workspace)
		for _, dir := range []string{tiers.Workspace, tiers.WorkspaceAlias, tiers.Home, "/tmp"} {
			s.preopen(dir, dir)
		}
	}
	return s.FS.Place(program.Files)
}

func (s *System) preopen(name, path string) {
	node, _ := s.FS.Open(s.FS.Root, path, os.O_RDONLY) // memfs.New made it.
	s.descriptors = append(s.descriptors, &descriptor{node: node, preopen: name, readable: true})
}

// lacks ends an interpreter's run with a need. For a caller's module it returns.
func (s *System) lacks(need string) {
	if s.Interpreted {
		Abort(End{Need: need})
	}
}
