package agent_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

func (d desk) start(command tiers.Command) int {
	d.Helper()
	started, err := d.Processes().Start(d.Context(), command)
	if err != nil {
		d.Fatal(err)
	}
	return started.PID
}

func (d desk) startShell(code string) int {
	d.Helper()
	return d.start(tiers.Command{Argv: []string{"bash", "-c", code}, Stdin: true})
}

func (d desk) input(pid int, data string, last bool) {
	d.Helper()
	if err := d.Processes().Input(d.Context(), pid, []byte(data), last); err != nil {
		d.Fatal(err)
	}
}

// follower calls heard after each piece of standard output.
type follower struct {
	tiers.Sink
	stdout, stderr strings.Builder
	heard          func()
}

func (f *follower) Stdout(p []byte) error {
	if f.stdout.Write(p); f.heard != nil {
		f.heard()
	}
	return nil
}

func (f *follower) Stderr(p []byte) error { return errorOf(f.stderr.Write(p)) }

func (d desk) follow(pid int, f *follower) (stdout, stderr string, code int) {
	d.Helper()
	code, err := d.Processes().Follow(d.Context(), pid, f)
	if err != nil {
		d.Error(err)
	}
	return f.stdout.String(), f.stderr.String(), code
}

func (d desk) ends(pid int, want string) {
	d.Helper()
	if stdout, stderr, code := d.follow(pid, &follower{}); fmt.Sprintf("%s|%s|%d", stdout, stderr, code) != want {
		d.Errorf("got %.100q, %q and %d, not %q", stdout, stderr, code, want)
	}
}

func (d desk) stop(pid int) {
	d.Helper()
	if err := d.Processes().Signal(d.Context(), pid, 9); err != nil {
		d.Fatal(err)
	}
	d.ends(pid, "||137")
}

func (d desk) runCommands() {
	ctx, processes := d.Context(), d.Processes()
	pid := d.start(tiers.Command{Argv: []string{"sh", "-c", `echo $A $PWD $(id -u); cat; echo no >&2; exit 3`}, Env: map[string]string{"A": "é"}, Dir: "/tmp"})
	d.ends(pid, "é /tmp 1000\n|no\n|3")
	d.ends(pid, "||3")
	d.refused(processes.Signal(ctx, pid, 9), api.CodeNotFound, "has ended")
	d.refused(processes.Signal(ctx, 1, 9), api.CodeNotFound, "no command")
	d.ends(d.start(tiers.Command{Argv: []string{"nothing"}}), "|rung: nothing: command not found\n|127")
	d.refused(errorOf(processes.Start(ctx, tiers.Command{})), api.CodeInvalidRequest, "empty")
	d.refused(errorOf(processes.Start(ctx, tiers.Command{Argv: []string{"true"}, Dir: "none"})), api.CodeInvalidRequest, "isn't a folder")

	pid = d.start(tiers.Command{Argv: []string{"bash", "-c", "sleep 1000 & echo $! >/tmp/child; wait"}, Tag: "mine"})
	if list, err := processes.List(ctx); err != nil || len(list) != 1 || list[0].PID != pid || list[0].Tag != "mine" {
		d.Errorf("got %+v, %v", list, err)
	}
	d.refused(processes.Input(ctx, pid, []byte("x"), false), api.CodeInvalidRequest, "is closed")
	d.refused(processes.Signal(ctx, pid, 65), api.CodeInvalidRequest, "isn't a signal")
	d.sh("until [ -s /tmp/child ]; do sleep 0.01; done")
	d.stop(pid)
	d.sh("while [ -e /proc/$(</tmp/child) ]; do sleep 0.01; done")

	// What a command leaves behind neither holds up its end nor dies at its next line.
	d.ends(d.startShell("(until [ -e /tmp/go ]; do sleep 0.01; done; echo late && touch /tmp/lived) & echo early"), "early\n||0")
	d.sh("touch /tmp/go; until [ -e /tmp/lived ]; do sleep 0.01; done")
}

func (d desk) boundOutput() {
	pid := d.startShell("head -c 3000000 /dev/zero; echo end; touch /tmp/written")
	d.sh("until [ -e /tmp/written ]; do sleep 0.01; done")
	stdout, stderr, _ := d.follow(pid, &follower{})
	var dropped int
	if _, err := fmt.Sscanf(stderr, "rung: %d bytes", &dropped); err != nil || dropped+len(stdout) != 3000004 || !strings.HasSuffix(stdout, "end\n") {
		d.Errorf("got %d bytes, and %q", len(stdout), stderr)
	}

	pid = d.start(tiers.Command{Argv: []string{"sh", "-c", "head -c 1050000 /dev/zero; touch /tmp/over; head -c 1950000 /dev/zero"}, Awaited: true})
	d.sh("for _ in {1..50}; do [ -e /tmp/over ] || sleep 0.01; done")
	if stdout, stderr, _ := d.follow(pid, &follower{}); len(stdout) != 3000000 || stderr != "" {
		d.Errorf("an awaited command gave %d bytes, and %q", len(stdout), stderr)
	}
	if _, _, code := d.follow(d.start(tiers.Command{Argv: []string{"sleep", "1000000"}, TimeoutMS: 1}), &follower{}); code != 137 {
		d.Errorf("a command past its timeout ended with %d", code)
	}

	// It ticks until both followers have heard it, and then they both get everything.
	pid = d.startShell("until [ -e /tmp/heard ]; do echo; sleep 0.01; done; head -c 3000000 /dev/zero")
	var listening, done sync.WaitGroup
	for range 2 {
		listening.Add(1)
		done.Go(func() {
			heard := sync.OnceFunc(listening.Done)
			defer heard()
			if stdout, stderr, code := d.follow(pid, &follower{heard: heard}); strings.Count(stdout, "\x00") != 3000000 || stderr != "" || code != 0 {
				d.Errorf("got %d bytes, %q and %d", len(stdout), stderr, code)
			}
		})
	}
	listening.Wait()
	d.put("/tmp/heard", "")
	done.Wait()
}

func (d desk) pauseCommands() {
	pid := d.startShell("echo a; exec cat")
	ctx, cancel := context.WithCancel(d.Context())
	defer cancel()
	if _, err := d.Processes().Follow(ctx, pid, &follower{heard: cancel}); !errors.Is(err, context.Canceled) {
		d.Errorf("a follower that left got %v", err)
	}
	d.Session = d.Resume(d.T, d.Pause(d.T), false)
	d.input(pid, "b", true)
	d.ends(pid, "b||0")
	d.put("h/after", "c")
	if reply, _, err := d.Try(d.Context(), shell("cat h/after >h/new/y/e")); err != nil || len(reply.Files) != 1 || reply.Files[0].Content != "c" {
		d.Errorf("after a pause a cell gave %+v, %v", reply, err)
	}
}
