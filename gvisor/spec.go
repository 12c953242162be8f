package gvisor

import (
	"path"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/rung/rung/guest/protocol"
	"github.com/rung/rung/gvisor/runsc"
	"github.com/rung/rung/image"
)

const (
	agentPath  = "/.rung/agent"
	openFiles  = 65536
	rootSource = "dev.gvisor.spec.rootfs.source"
	// imageLink leads from a sandbox's folder to its image. runsc restores a state
	// only under the path that it was saved with, and the image's own may change.
	imageLink = "image"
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
			rootSource:                    img.Path,
			"dev.gvisor.spec.rootfs.type": "erofs",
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
	spec.Annotations[rootSource] = path.Join(runsc.Folder, imageLink)
	spec.Mounts = []specs.Mount{{Destination: path.Dir(agentPath), Type: "erofs", Source: agentDisk, Options: []string{"ro"}}}
	return spec
}
