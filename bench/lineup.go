package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// startPeers returns the peers that this host can run, and says why it can't run the others. The caller stops them.
func (b *bench) startPeers(ctx context.Context) (peers []contender, err error) {
	for _, start := range []func(context.Context) (contender, error){
		b.bubblewrap, b.wasmtime, b.monty, b.liveKernel, b.freshKernel,
	} {
		peer, err := start(ctx)
		if why, ok := errors.AsType[skipped](err); ok {
			b.report.note("%s is skipped: %s", peer.name, why)
			continue
		}
		if err != nil {
			return peers, fmt.Errorf("%s: %w", peer.name, err)
		}
		b.report.note("%s: %s", peer.name, peer.about)
		peers = append(peers, peer)
	}
	return peers, nil
}

// bubblewrap gives each run new namespaces and a new interpreter. Piston and Judge0
// do that too, with isolate, and add HTTP, cgroups and files on disk, which this leaves out.
func (b *bench) bubblewrap(ctx context.Context) (contender, error) {
	command := []string{"bwrap", "--unshare-all", "--die-with-parent", "--new-session", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--chdir", "/tmp"}
	places := []string{"/usr", "/lib", "/lib64"}
	interpreter, err := filepath.EvalSymlinks(b.python)
	if err != nil {
		return contender{}, err
	}
	if !strings.HasPrefix(interpreter, "/usr/") {
		places = append(places, filepath.Dir(filepath.Dir(interpreter)))
	}
	for _, place := range places {
		if target, err := os.Readlink(place); err == nil {
			command = append(command, "--symlink", target, place)
		} else {
			command = append(command, "--ro-bind-try", place, place)
		}
	}
	path, err := exec.LookPath(command[0])
	peer := b.process(ctx, "bubblewrap and Python", slices.Concat([]string{path}, command[1:], []string{interpreter, "-I", "-c"})...)
	if err != nil {
		return peer, skipped("install bubblewrap")
	}
	if err := peer.summing(); err != nil {
		return peer, skipped(err.Error())
	}
	peer.about = version(path, "--version") + ", around the bare process"
	return peer, nil
}

func (b *bench) monty(ctx context.Context) (contender, error) {
	return b.drive(ctx, "pydantic-monty", "monty")
}

func (b *bench) liveKernel(ctx context.Context) (contender, error) {
	peer, err := b.drive(ctx, "A shared Jupyter kernel", "kernel")
	peer.about += "; no sandbox, and each program sees what the others left"
	return peer, err
}

func (b *bench) freshKernel(ctx context.Context) (contender, error) {
	peer, err := b.drive(ctx, "A fresh Jupyter kernel", "kernel", "fresh")
	peer.about += "; no sandbox"
	return peer, err
}
