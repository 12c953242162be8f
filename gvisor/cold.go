package gvisor

import (
	"bytes"
	"context"
	"crypto/rand"
	"os"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gvisor/runsc"
	"github.com/rung/rung/image"
	"github.com/rung/rung/internal/child"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/warmpool/linuxtier"
)

// Cold is a benchmark's baseline: a plain "runsc run" on the default image,
// with the rung's runsc and flags, but no agent, pool, snapshot or limits.
type Cold struct {
	runsc *runsc.Binary
	image *image.Image
}

// NewCold finds what Setup installed. Of the options it reads CacheDir, Images and Runsc.
func NewCold(ctx context.Context, o Options) (*Cold, error) {
	binary, err := findRunsc(ctx, o.Runsc, linuxtier.Host{CacheDir: o.CacheDir}, nil)
	if err != nil {
		return nil, err
	}
	img, err := o.Images.Get(api.DefaultImage)
	if err != nil {
		return nil, err
	}
	return &Cold{binary, img}, nil
}

// Run runs a command to its end in a new sandbox, and returns its stdout. It is safe for concurrent use.
func (c *Cold) Run(ctx context.Context, stdin []byte, args ...string) ([]byte, error) {
	process := specs.Process{Args: args, Cwd: tiers.Workspace, User: specs.User{UID: 1000, GID: 1000}}
	for name, value := range tiers.BaseEnv() {
		process.Env = append(process.Env, name+"="+value)
	}
	process.Env = append(process.Env, c.image.Env...)
	spec := baseSpec(c.image, process)
	for _, place := range []string{tiers.Workspace, tiers.Home, "/tmp"} {
		spec.Mounts = append(spec.Mounts, specs.Mount{Destination: place, Type: "tmpfs", Source: "tmpfs", Options: []string{"mode=1777"}})
	}
	dir, err := os.MkdirTemp("", "rung-cold-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	container, err := c.runsc.Bundle(dir, "cold-"+strings.ToLower(rand.Text()), spec)
	if err != nil {
		return nil, err
	}
	defer container.Close()
	var stdout bytes.Buffer
	cmd := container.Start(ctx, "run")
	cmd.Stdin, cmd.Stdout = bytes.NewReader(stdin), &stdout
	err = child.Run(cmd)
	return stdout.Bytes(), err
}
