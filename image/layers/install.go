package layers

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/rung/rung/api"
	"github.com/rung/rung/internal/pkgspec"
	"github.com/rung/rung/tiers"
)

const (
	// pipBase is the folder of the workspace that pip fills.
	pipBase = "pip-base"
	// reasonBytes bounds what is quoted of an installer's output, and deniedNamed the denials.
	reasonBytes = 2000
	deniedNamed = 3
	// memoryMB is what an installer has, besides the room for its files.
	memoryMB = 1024
)

// Gate is an installer's way to its index. An *egress.Gate is one.
type Gate interface {
	Wiring() tiers.Wiring
	Denials() []api.Denial
	Close()
}

// Install is one throwaway sandbox's work.
type Install struct {
	Rung tiers.Keeper
	// Owner and Image are those of a tiers.Spec.
	Owner, Image string
	Packages     pkgspec.List
	// Index opens the way to a manager's index, and gives the variables that name it.
	Index func(pkgspec.Manager) (Gate, map[string]string)
	// CA is trusted besides what the gate asks for.
	CA []byte
	// Spent is told the sandbox's CPU time, however the install ends.
	Spent func(time.Duration)
}

// Install is a Build, given what to install.
func (c *Cache) Install(ctx context.Context, in Install, tar io.Writer) (room int64, err error) {
	limits := api.Limits{MemoryMB: memoryMB, WorkspaceMB: c.o.LayerMB, CPUs: 2, Processes: 512, QueueTimeoutMS: c.o.Timeout.Milliseconds()}
	box, err := in.Rung.Open(ctx, tiers.Spec{Tenant: in.Owner, Image: in.Image, Limits: limits.Or(api.DefaultLimits())})
	if err != nil {
		return 0, err
	}
	defer func() {
		box.Close()
		in.Spent(box.CPU())
		if errors.Is(err, tiers.ErrBoxMemory) {
			err = failed("the install ran out of memory; ask for fewer, or have the operator raise RUNG_PACKAGES_LAYER_MB or add an image that has them")
		} else if errors.Is(err, tiers.ErrBoxLost) {
			err = failed("the install broke off: %v", box.Err())
		}
	}()
	for _, manager := range []pkgspec.Manager{pkgspec.Pip, pkgspec.NPM} {
		if len(in.Packages.Of(manager)) > 0 {
			if err := c.installWith(ctx, box, in, manager); err != nil {
				return 0, err
			}
		}
	}
	files, ok := box.Files().(tiers.Archive)
	if !ok {
		return 0, errors.New("the rung's sandboxes can't give their files as an archive")
	}
	return pack(ctx, files, tar, c.o.LayerMB)
}

// The installers give up on a silent index long before an install's time is out.
var (
	pipCommand = []string{
		"python3", "-m", "pip", "install", "--no-input", "--no-cache-dir", "--no-warn-script-location",
		"--disable-pip-version-check", "--progress-bar=off", "--retries=2", "--timeout=60",
	}
	npmCommand = []string{
		"npm", "install", "--prefix=" + tiers.Workspace, "--no-audit", "--no-fund", "--no-update-notifier", "--no-package-lock",
		"--loglevel=error", "--fetch-retries=2", "--fetch-retry-mintimeout=500", "--fetch-retry-factor=2", "--fetch-timeout=120000",
	}
)

func (c *Cache) installWith(ctx context.Context, box tiers.Box, in Install, manager pkgspec.Manager) error {
	gate, env := in.Index(manager)
	defer gate.Close()
	wiring := gate.Wiring()
	wiring.CA = slices.Concat(in.CA, wiring.CA)
	if err := box.Wire(ctx, wiring); err != nil {
		return err
	}
	env["PYTHONUSERBASE"], env["PIP_BREAK_SYSTEM_PACKAGES"], env["PYTHONUNBUFFERED"] = tiers.Workspace+"/"+pipBase, "1", "1"
	var output tail
	run := func(command []string, options ...string) (int, error) {
		output = nil
		argv := slices.Concat(command, options, []string{"--"}, in.Packages.Of(manager))
		started, err := box.Processes().Start(ctx, tiers.Command{Argv: argv, Env: env})
		if refusal, ok := errors.AsType[*api.Error](err); ok {
			return 0, failed("%s can't be started in the image %q: %s", manager, in.Image, readable(refusal.Message))
		} else if err != nil {
			return 0, err
		}
		return box.Processes().Follow(ctx, started.PID, &output)
	}
	var code int
	var err error
	if manager == pkgspec.NPM {
		code, err = run(npmCommand)
	} else if code, err = run(pipCommand, "--user"); code != 0 && strings.Contains(string(output), "'--user' install") {
		// Only --user counts what the image has and leaves it be, but a virtual environment refuses it.
		code, err = run(pipCommand, "--target="+tiers.Workspace+"/"+pipBase+"/target")
	}
	if err != nil || code == 0 {
		return err
	}
	return failed("%s failed with exit code %d%s:\n%s", manager, code, c.causes(code, string(output), gate.Denials()), readable(string(output)))
}

// causes names what Rung itself did to an installer.
func (c *Cache) causes(code int, output string, denied []api.Denial) (text string) {
	if code == tiers.KilledExitCode {
		text += fmt.Sprintf("; it was killed, most likely for using over %d MiB of memory", memoryMB)
	}
	if strings.Contains(strings.ToLower(output), "no space left on device") {
		text += fmt.Sprintf("; it has %d MiB for files, which the operator can raise with RUNG_PACKAGES_LAYER_MB", c.o.LayerMB)
	}
	for _, d := range denied[:min(len(denied), deniedNamed)] {
		text += fmt.Sprintf("; the proxy denied %s (%s)", readable(d.Host), d.Rule)
	}
	if len(denied) > 0 {
		text += "; an install reaches only the index, and the hosts in the operator's RUNG_PACKAGES_HOSTS"
	}
	return text
}

// tail is a tiers.Sink that keeps the end of both streams.
type tail []byte

func (t *tail) Stdout(p []byte) error {
	*t = append(*t, p[max(0, len(p)-reasonBytes):]...)
	*t = (*t)[max(0, len(*t)-reasonBytes):]
	return nil
}

func (t *tail) Stderr(p []byte) error { return t.Stdout(p) }
func (*tail) Result(api.Bundle) error { return nil }

// readable bounds a guest's text, and takes out what could drive a terminal.
func readable(text string) string {
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if r != '\n' && !unicode.IsPrint(r) {
			return -1
		}
		return r
	}, strings.ToValidUTF8(text[:min(len(text), reasonBytes)], "")))
}
