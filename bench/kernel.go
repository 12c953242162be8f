package main

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/rung/rung/internal/cachedir"
	"github.com/rung/rung/internal/child"
)

var (
	//go:embed kernel.py
	kernelScript string
	//go:embed kernel-requirements.txt
	kernelRequirements string
)

// installKernel makes a virtual environment with ipykernel in the cache, and returns its Python.
func (b *bench) installKernel(ctx context.Context) (string, error) {
	cache, err := cachedir.Default()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "bench", "ipykernel-"+cachedir.Key(b.python, kernelRequirements))
	python, ready := filepath.Join(dir, "bin", "python"), filepath.Join(dir, "ready")
	if _, err := os.Stat(ready); err == nil {
		return python, nil
	}
	if err := child.Run(exec.CommandContext(ctx, b.python, "-m", "venv", "--clear", dir)); err != nil {
		return "", skipped(fmt.Sprintf("%s can't make a virtual environment, for which Debian needs python3-venv: %v", b.python, err))
	}
	install := append([]string{"-m", "pip", "install", "--quiet", "--disable-pip-version-check"}, strings.Fields(kernelRequirements)...)
	if err := child.Run(exec.CommandContext(ctx, python, install...)); err != nil {
		return "", skipped(fmt.Sprintf("ipykernel can't be installed: %v", err))
	}
	return python, os.WriteFile(ready, nil, 0o644)
}

// onKernel times n variants of print(1+1), each from jupyter_client's request until it has the reply and all the output.
func (b *bench) onKernel(ctx context.Context, kernelPython string, n int) (times samples, err error) {
	var cells, answers []string
	for range warmUpCells + n {
		p := sum(python)
		cells, answers = append(cells, p.code), append(answers, p.stdout)
	}
	input, err := json.Marshal(cells)
	if err != nil {
		return nil, err
	}
	var stdout bytes.Buffer
	var stderr child.Tail
	cmd := exec.CommandContext(ctx, kernelPython, "-I", "-c", kernelScript)
	// The user's own kernels and profiles stay out of it.
	cmd.Env = []string{"HOME=" + b.scratch, "PATH=" + filepath.Dir(kernelPython)}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(input), &stdout, &stderr
	var results []struct {
		Took   time.Duration
		Stdout string
	}
	if err = cmd.Run(); err == nil {
		err = json.Unmarshal(stdout.Bytes(), &results)
	}
	if err != nil || len(results) != len(cells) {
		return nil, fmt.Errorf("ipykernel ran %d of %d cells (%v): %s", len(results), len(cells), cmd.ProcessState, stderr.String())
	}
	for i, r := range results {
		if r.Stdout != answers[i] {
			return nil, fmt.Errorf("on ipykernel %s should print %q, and gave %q", cells[i], answers[i], r.Stdout)
		}
		times = append(times, r.Took)
	}
	return times[warmUpCells:], nil
}
