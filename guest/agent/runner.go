package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"

	"github.com/rung/rung/api"
	"github.com/rung/rung/guest/bash"
	"github.com/rung/rung/guest/node"
	"github.com/rung/rung/guest/protocol"
	"github.com/rung/rung/guest/python"
	"github.com/rung/rung/tiers"
)

const runnersDir = "/run/rung"

// threadVariables size numerical libraries' pools, which would otherwise count the host's cores.
var threadVariables = []string{"OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"}

// readAtStart matches the variables that a running interpreter has already acted on, or that a shell can't export.
var readAtStart = regexp.MustCompile(`^(PYTHON|NODE_|UV_|LD_|LC_|BASH|MPL|OMP_|OPENBLAS_|OPENSSL_|NPY_|MALLOC_|GLIBC_|[0-9])` +
	`|^(LANG|LANGUAGE|TZ|HOME|TMPDIR|SHELLOPTS|POSIXLY_CORRECT|IFS|E?UID|PPID|NO_COLOR|FORCE_COLOR)$|\W`)

// job is a message to a runner.
type job struct {
	Type     string            `json:"type"`
	Seed     string            `json:"seed,omitempty"`
	Language string            `json:"language,omitempty"`
	Code     string            `json:"code"`
	Args     []string          `json:"args"`
	Env      map[string]string `json:"env"`
}

// report is a message from a runner, and so from the program.
type report struct {
	Type      string          `json:"type"`
	Bundle    json.RawMessage `json:"bundle"`
	Exception *api.Exception  `json:"exception"`
	Code      int             `json:"code"`
	CPUMicros int64           `json:"cpu_us"`
	PeakBytes int64           `json:"peak_bytes"`
}

// runner is an interpreter that takes one program.
type runner struct {
	*process
	runtime protocol.Runtime
	// spentMicros is the CPU time that it took to get ready.
	spentMicros int64
}

func installRunners() error {
	err := errors.Join(os.CopyFS(runnersDir+"/python", python.LinuxRunner()), os.Mkdir(runnersDir+"/bash", 0o755))
	for _, files := range node.Files() {
		err = errors.Join(err, os.CopyFS(runnersDir+"/node", files))
	}
	return err
}

func command(runtime protocol.Runtime) []string {
	switch runtime {
	case protocol.Python, protocol.PythonData:
		return []string{"python3", "-u", runnersDir + "/python/linux_runner.py", string(runtime)}
	case protocol.Node:
		return []string{"node", runnersDir + "/node/" + node.Entry}
	}
	return bash.Command(runnersDir + "/bash")
}

// launch starts a runner, with extra laid over the usual environment.
func (a *agent) launch(runtime protocol.Runtime, extra map[string]string, processes int64) (*runner, error) {
	argv := command(runtime)
	path, found := lookPath(argv[0], a.env["PATH"])
	if !found {
		return nil, api.Errorf(api.CodeTierUnsuitable, "the image has no %s on its PATH: choose another image or language", argv[0])
	}
	argv[0] = path
	p, err := a.spawn(argv, overlay(a.env, extra), tiers.Workspace, processes, true)
	if err != nil {
		return nil, err
	}
	return &runner{process: p, runtime: runtime}, nil
}

func overlay(base, top map[string]string) map[string]string {
	merged := maps.Clone(base)
	maps.Copy(merged, top)
	return merged
}

func (a *agent) warm(runtime protocol.Runtime) error {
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

// takeRunner gives the spare if it suits the request, and otherwise starts one that does.
func (a *agent) takeRunner(request protocol.Exec, env map[string]string) (*runner, error) {
	want := protocol.RuntimeOf(request.Language)
	r := a.spare
	suits := r != nil && len(r.ended) == 0 && (r.runtime == want || r.runtime == protocol.PythonData && want == protocol.Python)
	for name := range request.Env {
		suits = suits && !readAtStart.MatchString(name)
	}
	// Some kernels let only a process's own user change its limits.
	if suits && r.limitProcesses(request.Limits.Processes) == nil {
		a.spare = nil
		return r, nil
	}
	a.dropSpare()
	if want != protocol.Node {
		return a.launch(want, env, request.Limits.Processes)
	}
	// Node aborts unless it can start its threads, so it gets them first, as a warm one has.
	return a.launch(want, env, max(request.Limits.Processes, nodeThreads))
}

const nodeThreads = 16

// tell sends a message. A runner that can't take it has ended, which is noticed elsewhere.
func (r *runner) tell(message job) {
	line, _ := json.Marshal(message) // Strings always encode.
	_, _ = r.control.Write(append(line, '\n'))
}

// awaitReady also discards what the runner has printed, which is no program's output.
func (r *runner) awaitReady() error {
	var ready report
	line, err := r.reports.ReadSlice('\n')
	printed := make([]byte, 4096)
	var last string
	for _, o := range []*outlet{r.stdout, r.stderr} {
		for n, _ := o.readNow(printed); n > 0; n, _ = o.readNow(printed) {
			last = string(printed[max(0, n-1000):n])
		}
	}
	if err != nil || json.Unmarshal(line, &ready) != nil || ready.Type != "ready" {
		return fmt.Errorf("the %s runner didn't start: %s", r.runtime, last)
	}
	r.spentMicros = ready.CPUMicros
	return nil
}
