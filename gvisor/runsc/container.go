package runsc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"
)

// Flags are the settings of every sandbox.
func Flags() []string {
	return []string{
		"--network=none",
		// Without direct access to host files, the sentry runs as nobody under its strictest filter.
		"--directfs=false",
		// Rung makes the cgroup, so that it can read why a sandbox died.
		"--ignore-cgroups",
		// The fast path spins, which takes CPU from the other sandboxes.
		"--systrap-disable-fast-path",
		"--host-settings=ignore",
	}
}

// Folder is how runsc's commands reach their container's folder, wherever that is.
const Folder = "/proc/self/fd/3"

// Container is one sandbox's bundle and state, all in one folder.
type Container struct {
	binary *Binary
	id     string
	dir    *os.File
}

// Bundle writes a container's bundle in the empty folder dir. The caller must Close the result.
func (b *Binary) Bundle(dir, id string, spec *specs.Spec) (*Container, error) {
	config, err := json.Marshal(spec)
	if err != nil {
		return nil, err
	}
	err = errors.Join(os.WriteFile(filepath.Join(dir, "config.json"), config, 0o600), os.Mkdir(filepath.Join(dir, spec.Root.Path), 0o755))
	if err != nil {
		return nil, err
	}
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	return &Container{binary: b, id: id, dir: f}, nil
}

// Command makes a runsc command on the container. Its descriptor 3 is taken.
// Its standard streams are pipes, and must stay so, as runsc changes their owner.
func (c *Container) Command(ctx context.Context, verb string, args ...string) *exec.Cmd {
	// By a long path, runsc would put its control socket in /run or /tmp instead.
	args = slices.Concat(Flags(), []string{"--root=" + Folder, verb}, args, []string{c.id})
	cmd := exec.CommandContext(ctx, c.binary.Path, args...)
	cmd.ExtraFiles = []*os.File{c.dir}
	cmd.Stdin, cmd.Stdout = strings.NewReader(""), io.Discard
	cmd.Env = []string{"GOMAXPROCS=1"}
	if sidecars := c.binary.sidecars; sidecars != "" {
		// runsc executes these as nobody, who may not be able to reach them by their path.
		cmd.Dir, cmd.Env = sidecars, append(cmd.Env, "GVISOR_SIDECAR_BINARIES_DIR=/proc/self/cwd")
	}
	return cmd
}

// Start makes the command that runs or restores the container, and lasts as long as it does.
func (c *Container) Start(ctx context.Context, verb string, args ...string) *exec.Cmd {
	return c.Command(ctx, verb, append([]string{"--bundle=" + c.dir.Name(), "--pid-file=" + c.pidFile()}, args...)...)
}

func (c *Container) pidFile() string { return filepath.Join(c.dir.Name(), "pid") }

// Kill kills the sandbox, and says whether it found one. The command from Start then reaps it and ends.
func (c *Container) Kill() bool {
	pid, err := os.ReadFile(c.pidFile())
	return err == nil && KillSentry(string(pid), func(id string) bool { return id == c.id })
}

// Close leaves the folder to its owner.
func (c *Container) Close() error { return c.dir.Close() }

// KillSentry kills the process pid if it is the kernel of a container whose id matches.
func KillSentry(pid string, matches func(id string) bool) bool {
	n, err := strconv.Atoi(pid)
	if err != nil || n <= 0 {
		return false
	}
	// The handle comes first, so that the process that is looked at is the one that is signalled.
	process, err := os.FindProcess(n)
	if err != nil {
		return false
	}
	defer process.Release() //nolint:errcheck // It only closes the handle.
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", n))
	args := strings.Split(strings.TrimRight(string(line), "\x00"), "\x00")
	return args[0] == "runsc-sandbox" && matches(args[len(args)-1]) && process.Kill() == nil
}
