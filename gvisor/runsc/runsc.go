// Package runsc provides gVisor's runtime: built from a pinned module, or the operator's own.
package runsc

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/rung/rung/internal/cachedir"
	"github.com/rung/rung/internal/child"
)

const sidecarFolder = "gvisor-bin"

// Binary is a runsc on this host.
type Binary struct {
	// Path is absolute.
	Path    string
	Version string
	// Key changes when the binary does. A checkpoint only suits the runsc that made it.
	Key string

	// sidecars is the folder of the programs that runsc starts, or "" if it has none.
	sidecars string
}

// Own returns the operator's runsc, given its path or its name on PATH.
func Own(ctx context.Context, name string) (*Binary, error) {
	path, err := exec.LookPath(name)
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var out bytes.Buffer
	cmd := exec.CommandContext(ctx, path, "--version")
	cmd.Stdout = &out
	if err := child.Run(cmd); err != nil {
		return nil, err
	}
	first, _, _ := strings.Cut(out.String(), "\n")
	release, ok := strings.CutPrefix(first, "runsc version ")
	if !ok {
		return nil, fmt.Errorf("%s isn't runsc: its --version says %.60q", path, first)
	}
	if release == "VERSION_MISSING" {
		release = "of unknown version"
	}
	b := &Binary{Path: path, Version: release, Key: cachedir.Key(path, release, fmt.Sprint(info.Size(), info.ModTime().UnixNano()))}
	sidecars := filepath.Join(filepath.Dir(path), sidecarFolder)
	if _, err := os.Stat(sidecars); err == nil {
		b.sidecars = sidecars
	}
	return b, nil
}
