package agent

import (
	"golang.org/x/sys/unix"

	"github.com/rung/rung/api"
	"github.com/rung/rung/guest/protocol"
)

func (a *agent) warm(runtime protocol.Runtime) error {
	if a.isKept() {
		return errKept
	}
	a.dropSpare()
	a.warmed = runtime
	r, err := a.launch(runtime, nil, api.DefaultLimits().Processes)
	if runtime == protocol.Shell && api.CodeOf(err) == api.CodeTierUnsuitable {
		return nil // The image's own languages need no shell.
	} else if err != nil {
		return err
	}
	a.spare = r
	if err = r.awaitReady(); err != nil {
		a.dropSpare()
	}
	return err
}

// dropSpare leaves the agent alone in the sandbox.
func (a *agent) dropSpare() {
	a.children.sweep()
	if a.spare != nil {
		a.spare.close()
		a.spare = nil
	}
}

// killSpare harms no other process.
func (a *agent) killSpare() {
	if len(a.spare.ended) == 0 {
		_ = unix.Kill(a.spare.pid, unix.SIGKILL)
	}
	a.spare.close()
	a.spare = nil
}

func (r *runner) serves(want protocol.Runtime) bool {
	return r.runtime == want || r.runtime == protocol.PythonData && want == protocol.Python
}

// takeSpare gives the spare if it suits the request, and otherwise nil.
func (a *agent) takeSpare(request protocol.Exec) *runner {
	r := a.spare
	suits := r != nil && len(r.ended) == 0 && r.serves(protocol.RuntimeOf(request.Language)) && a.outfitSuits(r.runtime)
	for name := range request.Env {
		suits = suits && !readAtStart.MatchString(name)
	}
	// Some kernels let only a process's own user change its limits.
	if !suits || r.limitProcesses(request.Limits.Processes) != nil {
		return nil
	}
	a.spare = nil
	return r
}

// takeRunner gives the spare if it suits the request, and otherwise starts one that does.
func (a *agent) takeRunner(request protocol.Exec, env map[string]string) (*runner, error) {
	if r := a.takeSpare(request); r != nil {
		return r, nil
	}
	a.dropSpare()
	return a.launchFor(protocol.RuntimeOf(request.Language), env, request.Limits.Processes)
}
