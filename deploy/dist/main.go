// Command dist builds a release: a tarball, for Linux a .deb too, and their checksums.
package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/rung/rung/internal/cachedir"
	"github.com/rung/rung/internal/child"
)

// release is one build, for one target.
type release struct {
	checkout, cacheDir, out string
	os, arch, maintainer    string
	// version is Go's form of it, such as v1.2.3. Unless given, it comes from git.
	version string
	// quick leaves the packages uncompressed.
	quick    bool
	progress func(string)

	// tree is the folder that holds bin, lib and share, and time is every file's.
	tree string
	time time.Time
}

func main() {
	r := release{checkout: ".", progress: func(step string) { fmt.Println(step) }}
	flag.StringVar(&r.out, "out", "dist", "the folder to write to")
	flag.StringVar(&r.os, "os", "", "linux or darwin (default: this host's)")
	flag.StringVar(&r.arch, "arch", "", "amd64 or arm64 (default: this host's)")
	flag.StringVar(&r.version, "version", "", "such as 1.2.3 (default: from git)")
	flag.StringVar(&r.maintainer, "maintainer", "Rung <rung@example.invalid>", "the .deb's Maintainer")
	flag.BoolVar(&r.quick, "quick", false, "don't compress")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := r.build(ctx)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

func (r *release) build(ctx context.Context) (err error) {
	if err := r.complete(); err != nil {
		return err
	}
	if err := os.MkdirAll(r.out, 0o755); err != nil {
		return err
	}
	// Beside the results, so that each can take its place whole.
	scratch, err := os.MkdirTemp(r.out, ".partial-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	r.tree = filepath.Join(scratch, "root", "usr")
	if err := r.stage(ctx); err != nil {
		return err
	}
	packers := []func(context.Context, string) (string, error){r.tarball}
	if r.os == "linux" {
		packers = append(packers, r.deb)
	}
	for _, pack := range packers {
		name, err := pack(ctx, scratch)
		if err == nil {
			err = os.Rename(filepath.Join(scratch, name), filepath.Join(r.out, name))
		}
		if err != nil {
			return err
		}
		r.progress("wrote " + filepath.Join(r.out, name))
	}
	return writeChecksums(r.out)
}

// complete fills in the defaults, and finds what it can before minutes go into building.
func (r *release) complete() (err error) {
	r.os, r.arch = cmp.Or(r.os, runtime.GOOS), cmp.Or(r.arch, runtime.GOARCH)
	if !slices.Contains([]string{"linux", "darwin"}, r.os) || !slices.Contains([]string{"amd64", "arm64"}, r.arch) {
		return fmt.Errorf("there is no release for %s/%s; GOOS is linux or darwin, and GOARCH amd64 or arm64", r.os, r.arch)
	}
	if r.version != "" {
		if r.version = "v" + strings.TrimPrefix(r.version, "v"); !versionPattern.MatchString(r.version) {
			return fmt.Errorf("%q isn't a version; write it as 1.2.3 or 1.2.3-rc.1", r.version)
		}
	}
	if _, err := exec.LookPath("dpkg-deb"); err != nil && r.os == "linux" {
		return errors.New("dpkg-deb is missing; install the package dpkg")
	}
	if r.out, err = filepath.Abs(r.out); err == nil {
		r.cacheDir, err = cachedir.Default()
	}
	return err
}

// writeChecksums covers every package in the folder, so that several targets can share it.
func writeChecksums(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	var sums []byte
	for _, entry := range entries {
		if name := entry.Name(); strings.HasPrefix(name, "rung_") && entry.Type().IsRegular() {
			content, err := os.ReadFile(filepath.Join(dir, name))
			if err != nil {
				return err
			}
			sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(content), name)
		}
	}
	return os.WriteFile(filepath.Join(dir, "SHA256SUMS"), sums, 0o644)
}

// output runs a program in dir, with more variables, and returns what it printed.
func output(ctx context.Context, dir string, env []string, program string, args ...string) (string, error) {
	var out strings.Builder
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.Stdout = dir, append(os.Environ(), env...), &out
	err := child.Run(cmd)
	return strings.TrimSpace(out.String()), err
}
