package gvisor

import (
	"path"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/rung/rung/guest/protocol"
	"github.com/rung/rung/image"
)

const (
	agentPath = "/.rung/agent"
	openFiles = 65536
)

// baseSpec runs a process on a read-only image, with no network but loopback.
func baseSpec(img *image.Image, process specs.Process) *specs.Spec {
	// When the host runs out of memory, sandboxes go before the server does.
	process.OOMScoreAdj = new(1000)
	process.NoNewPrivileges = true
	process.Rlimits = []specs.POSIXRlimit{{Type: "RLIMIT_NOFILE", Soft: openFiles, Hard: openFiles}}
	return &specs.Spec{
		Version: specs.Version, Hostname: "sandbox", Process: &process,
		Root: &specs.Root{Path: "rootfs", Readonly: true},
		Annotations: map[string]string{
			"dev.gvisor.spec.rootfs.source": img.Path,
			"dev.gvisor.spec.rootfs.type":   "erofs",
		},
		Linux: &specs.Linux{},
	}
}

// agentSpec runs the agent. It is root only within gVisor's kernel, where it
// mounts the writable places and confines each program.
func agentSpec(img *image.Image, agentDisk string) *specs.Spec {
	caps := protocol.Capabilities()
	spec := baseSpec(img, specs.Process{
		Args: []string{agentPath, "serve"}, Cwd: "/",
		Capabilities: &specs.LinuxCapabilities{Bounding: caps, Effective: caps, Permitted: caps},
	})
	spec.Mounts = []specs.Mount{{Destination: path.Dir(agentPath), Type: "erofs", Source: agentDisk, Options: []string{"ro"}}}
	return spec
}
