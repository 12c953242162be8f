// Package debian gets files from Debian's archive, with signatures checked,
// and installs nothing on the host. It needs no root.
package debian

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/rung/rung/internal/child"
)

// Release is the code name of the Debian that the default image and the tuned Python engine come from.
const Release = "trixie"

const keyrings = "/usr/share/keyrings"

// System describes a root file system.
type System struct {
	// Release is a code name, such as "trixie".
	Release  string
	Packages []string
	// DpkgOptions are lines for dpkg.cfg.
	DpkgOptions []string
	// Finish is a shell script that runs inside, after the packages are installed.
	Finish string
}

// Check says what the host lacks for Bootstrap.
func Check(release string) error {
	if err := checkArchive(keyrings, release); err != nil || os.Geteuid() == 0 {
		return err
	}
	if _, err := exec.LookPath("newuidmap"); err != nil {
		return errors.New("building a Debian system without root needs newuidmap; install the package uidmap")
	}
	return nil
}

func checkArchive(keyrings, release string) error {
	if runtime.GOOS != "linux" {
		return errors.New("building from Debian's packages needs Linux")
	}
	if _, err := exec.LookPath("mmdebstrap"); err != nil {
		return errors.New("mmdebstrap is missing; install the package mmdebstrap")
	}
	if keys, _ := filepath.Glob(filepath.Join(keyrings, "debian-archive-"+release+"-automatic.*")); len(keys) == 0 {
		return fmt.Errorf("%s has no signing key for Debian %s; install or upgrade the package debian-archive-keyring", keyrings, release)
	}
	return nil
}

// Bootstrap writes the system to w as a tar stream. Root works in the folder
// scratch. Anyone else works in $TMPDIR, which their subordinate ids can reach.
func Bootstrap(ctx context.Context, system System, scratch string, w io.Writer, progress func(string)) error {
	if err := Check(system.Release); err != nil {
		return err
	}
	args := []string{
		"--variant=essential", "--format=tar", "--include=" + strings.Join(system.Packages, ","),
		`--customize-hook=chroot "$1" env -i PATH=/usr/sbin:/usr/bin LANG=C.UTF-8 sh -c "$RUNG_FINISH"`,
	}
	for _, option := range system.DpkgOptions {
		args = append(args, "--dpkgopt="+option)
	}
	return job{
		release: system.Release, target: "-", args: args, env: []string{"RUNG_FINISH=" + system.Finish},
		stdout: w, progress: progress, stages: imageStages,
	}.runAsAnyone(ctx, scratch)
}

var imageStages = map[string]string{
	"I: running apt-get update":        "reading Debian's package lists",
	"I: installing essential packages": "installing Debian's base system",
	"I: installing remaining packages": "installing packages, which takes a few minutes",
	"I: running --customize-hook":      "finishing the installation",
	"I: creating tarball":              "collecting the files",
}

// runAsAnyone runs a job that enters its system, as root or in a user namespace.
func (j job) runAsAnyone(ctx context.Context, scratch string) error {
	if os.Geteuid() == 0 {
		j.args, j.tmp = append(j.args, "--mode=root"), scratch
		return j.run(ctx)
	}
	j.args, j.tmp = append(j.args, "--mode=unshare"), os.TempDir()
	err := j.run(ctx)
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("%w\nWithout root this needs user namespaces, a range in /etc/subuid and /etc/subgid, and a TMPDIR that all can write to", err)
	}
	return err
}

// job is one run of mmdebstrap.
type job struct {
	release, target, tmp string
	args, env            []string
	stdout               io.Writer
	progress             func(string)
	// stages is the progress that each of these lines of the log stands for.
	stages map[string]string
}

func (j job) run(ctx context.Context) error {
	host := readHostApt(ctx)
	args := append(j.args, "--keyring="+filepath.Join(keyrings, "debian-archive-keyring.gpg"), "--aptopt=Acquire::Retries \"3\"")
	for _, option := range host.options {
		args = append(args, "--aptopt="+option)
	}
	args = append(args, j.release, j.target)
	sources := host.sources(j.release)
	if sources != "" {
		args = append(args, "-") // On stdin, since a mirror's address can hold a password.
	}
	said := &stages{progress: j.progress, known: j.stages}
	start := func(attr *syscall.SysProcAttr) (*exec.Cmd, error) {
		cmd := exec.CommandContext(ctx, "mmdebstrap", args...)
		cmd.Env = append(append(host.env, j.env...), "PATH="+os.Getenv("PATH")+":/usr/sbin:/sbin", "LC_ALL=C.UTF-8", "TMPDIR="+j.tmp)
		cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = strings.NewReader(sources), j.stdout, said, attr
		// Asked rather than killed, it removes the files that only its subordinate ids may.
		cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
		cmd.WaitDelay = 20 * time.Second
		return cmd, child.Start(cmd)
	}
	// In namespaces of its own, its mounts and children end when it does. Where
	// they are refused, it makes its own or mounts nothing.
	cmd, err := start(ownNamespaces())
	if errors.Is(err, syscall.EPERM) {
		cmd, err = start(nil)
	}
	if err == nil {
		err = cmd.Wait()
	}
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case strings.Contains(said.tail.String(), "No space left on device"):
		err = syscall.ENOSPC
	}
	return fmt.Errorf("mmdebstrap: %w: %s", err, said.tail.String())
}

// stages turns mmdebstrap's log into progress, and keeps its end for errors.
type stages struct {
	tail     child.Tail
	known    map[string]string
	progress func(string)
}

var announced = regexp.MustCompile(`(?m)^stage: (.+)$`)

func (s *stages) Write(p []byte) (int, error) {
	if s.progress != nil {
		for logged, stage := range s.known {
			if strings.Contains(string(p), logged) {
				s.progress(stage)
			}
		}
		for _, m := range announced.FindAllSubmatch(p, -1) {
			s.progress(string(m[1]))
		}
	}
	return s.tail.Write(p)
}
