// Package deploy holds the tests of the files that Rung is deployed with, and of the manual's recipes for running it.
package deploy

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rung/rung/internal/cachedir"
	"github.com/rung/rung/internal/child"
	"github.com/rung/rung/internal/servertest"
	"github.com/rung/rung/tiers/tiertest"
)

var (
	packages = []string{"kubernetes-server=1.34", "kubernetes-client=1.34", "etcd", "docker-compose"}
	programs = []string{"kube-apiserver", "kubectl", "etcd", "docker-compose"}
)

// tools returns the folder of the programs, which only CI downloads.
func tools(t *testing.T) string {
	t.Helper()
	dir := filepath.Join(servertest.CacheDir(t), "deploy-"+cachedir.Key(append(packages, runtime.GOARCH)...))
	if _, err := os.Stat(dir); err != nil && os.Getenv("CI") == "" {
		t.Skip("this needs Kubernetes and Compose from conda-forge, 700 MB; install micromamba, and run it once with CI=true")
	}
	must(0, cachedir.Ensure(t.Context(), dir, func(entry string) (err error) {
		prefix := filepath.Join(t.TempDir(), "conda")
		for range 3 {
			_ = os.RemoveAll(prefix)
			create := slices.Concat([]string{"create", "-y", "-q", "-p", prefix, "-c", "conda-forge"}, packages)
			if _, err = run(os.Environ(), "", "micromamba", create...); err == nil {
				break
			}
		}
		for _, name := range programs {
			if err == nil {
				_, err = run(os.Environ(), "", "cp", "-L", filepath.Join(prefix, "bin", name), entry)
			}
		}
		return err
	}))
	return dir
}

// run returns a program's stdout. Its error holds the stderr.
func run(env []string, stdin, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*tiertest.Patience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = env, strings.NewReader(stdin), &stdout, &stderr
	if err := child.Run(cmd); err != nil {
		return stdout.String(), fmt.Errorf("%s: %w: %s", filepath.Base(program), err, &stderr)
	}
	return stdout.String(), nil
}

// bare is an environment with none of the user's clusters, engines or proxies.
func bare(t *testing.T) []string { return []string{"HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH")} }

// fresh copies a folder as a clone has it, without the secrets that a user may have put there.
func fresh(t *testing.T, folder, secrets string) string {
	dir := filepath.Join(t.TempDir(), folder)
	must(0, os.CopyFS(dir, os.DirFS(folder)))
	must(0, os.RemoveAll(filepath.Join(dir, secrets)))
	return dir
}

func read(path string) string { return string(must(os.ReadFile(path))) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// eventually repeats try until it works.
func eventually(t *testing.T, try func() error) {
	t.Helper()
	for end := time.Now().Add(tiertest.Patience); ; time.Sleep(200 * time.Millisecond) {
		if err := try(); err == nil {
			return
		} else if time.Now().After(end) {
			t.Fatal(err)
		}
	}
}
