package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"regexp"
	"strconv"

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
	// The rest is for a session's interpreter.
	Folder string   `json:"folder,omitempty"`
	Dir    string   `json:"dir,omitempty"`
	Cell   int      `json:"cell,omitempty"`
	Unset  []string `json:"unset,omitempty"`
	Stdin  string   `json:"stdin,omitempty"`
}

func (j job) line() []byte {
	text, _ := json.Marshal(j) // Strings always encode.
	return append(text, '\n')
}

// report is a message from a runner, and so from the program.
type report struct {
	Type      string          `json:"type"`
	Bundle    json.RawMessage `json:"bundle"`
	Exception *api.Exception  `json:"exception"`
	Cell      int             `json:"cell"`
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
	err := errors.Join(os.CopyFS(runnersDir+"/python", python.LinuxRunner()), os.CopyFS(runnersDir+"/bash", bash.Files()))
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
		return node.Command(runnersDir + "/node")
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

// programEnv is what a program gets on top of the agent's own environment.
func (a *agent) programEnv(limits api.Limits, own map[string]string) map[string]string {
	env := map[string]string{}
	if cpus := int(math.Ceil(limits.CPUs)); cpus > 1 {
		for _, name := range threadVariables {
			env[name] = strconv.Itoa(cpus)
		}
	}
	maps.Copy(env, a.outfitted(own))
	return env
}

// launchFor starts a runner for a program that is waiting.
func (a *agent) launchFor(want protocol.Runtime, env map[string]string, processes int64) (*runner, error) {
	if want != protocol.Node {
		return a.launch(want, env, processes)
	}
	// Node aborts unless it can start its threads, so it gets them first, as a warm one has.
	return a.launch(want, env, max(processes, nodeThreads))
}

const nodeThreads = 16

// tell sends a message. A runner that can't take it has ended, which is noticed elsewhere.
func (r *runner) tell(message job) { _, _ = r.control.Write(message.line()) }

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
