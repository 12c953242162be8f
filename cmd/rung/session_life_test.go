package main

import (
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/client"
	"github.com/rung/rung/store/redistest"
	"github.com/rung/rung/warmpool/linuxtier/linuxtiertest"
)

const salesCSV = "region,units\nnorth,3\nsouth,5\nnorth,4\n"

func (c chat) upload(path, content string) {
	c.t.Helper()
	c.ok(c.c.Upload(c.t.Context(), c.id, path, strings.NewReader(content), int64(len(content))))
}

func (c chat) holds(path, want string) {
	c.t.Helper()
	content, err := c.c.Download(c.t.Context(), c.id, path)
	c.ok(nil, err)
	defer content.Close()
	if got, err := io.ReadAll(content); err != nil || string(got) != want {
		c.t.Fatalf("%s holds %q (%v), want %q", path, got, err, want)
	}
}

// interruptsALoop can only end if the loop's output arrives while it is running.
func (c chat) interruptsALoop() {
	c.t.Helper()
	var output string
	reply, err := c.c.Stream(c.t.Context(), c.request("looped = True\nprint('looping', flush=True)\nwhile True: pass"), func(e api.Event) (err error) {
		if e.Kind == api.EventStdout {
			if output += e.Text; output == "looping\n" {
				_, err = c.c.Interrupt(c.t.Context(), c.id)
			}
		}
		return err
	})
	if err != nil || reply.Status != api.StatusCancelled || reply.StateLost || reply.Stdout != "looping\n" {
		c.t.Fatalf("the loop gave %+v, %v", reply, err)
	}
	c.prints("print(looped)", "True\n")
}

func TestAChatOutlivesItsServerAndForksOnLinux(t *testing.T) {
	t.Parallel()
	onLinux(t, func(t *testing.T, s shell, tier api.Tier) {
		server := s.serveLinux().ready(tier)
		c := newChat(t, server.user, tier)
		c.upload("données/sales.csv", salesCSV)
		c.prints("import pandas as pd, random, subprocess\ndf = pd.read_csv('données/sales.csv')\nhelper = subprocess.Popen(['sleep', 'infinity'])\nprint(len(df))", "3\n")
		charted := c.run("import matplotlib.pyplot as plt\ndf.groupby('region').units.sum().plot.bar()\nplt.show()", "")
		if !slices.ContainsFunc(charted.Results, func(b api.Bundle) bool {
			png, _ := base64.StdEncoding.DecodeString(b["image/png"])
			return strings.HasPrefix(string(png), "\x89PNG")
		}) {
			t.Fatalf("there is no chart in %+v", charted)
		}
		c.interruptsALoop()

		server.stop(syscall.SIGTERM).exits(0)
		server = s.serveLinux()
		c = c.through(server.user)
		if list := must(c.c.Sessions(t.Context())).Sessions; len(list) != 1 || list[0].ID != c.id || list[0].State != api.SessionPaused {
			t.Fatalf("after the restart the sessions are %+v", list)
		}
		c.prints("print(df.units.sum(), helper.poll())", "12 None\n")

		forks, err := c.c.Fork(t.Context(), c.id, 2)
		c.ok(nil, err)
		chats, draws := []chat{c, {t, c.c, forks[0].ID}, {t, c.c, forks[1].ID}}, map[string]bool{}
		for i, c := range chats {
			reply := c.run(fmt.Sprintf("import numpy\ndf.units *= %d\nwith open('log', 'a') as f: f.write('%[1]d')\nprint(random.random(), numpy.random.rand())", i+2), "")
			for _, draw := range strings.Fields(reply.Stdout) {
				draws[draw] = true
			}
		}
		if len(draws) != 2*len(chats) {
			t.Errorf("three sessions drew two random numbers each, and got only %v", draws)
		}
		for i, c := range chats {
			c.prints("print(df.units.sum())", fmt.Sprintln(12*(i+2)))
			c.holds("log", fmt.Sprint(i+2))
			c.end()
		}
		if left := must(filepath.Glob(filepath.Join(s.data, "sessions", "ses_*"))); len(left) > 0 {
			t.Errorf("ended sessions left %v", left)
		}
	})
}

func TestACrashOrAnUpgradeKeepsASessionsFilesAndSaysWhatWasLost(t *testing.T) {
	t.Parallel()
	s := linuxShell(t, api.GVisor)
	server := s.serveLinux().ready(api.GVisor)
	c := newChat(t, server.user, api.GVisor)
	c.upload("sales.csv", salesCSV)
	c.prints("x = 1\nwith open('made', 'w') as f: f.write('by a cell')", "")
	// The pause leaves a saved state that must not come back, and the files' copy up to date.
	c.ok(c.c.Pause(t.Context(), c.id))
	c.prints("x += 1; print(x)", "2\n")
	lostItsVariables := func(note string) {
		t.Helper()
		if reply := c.run("print('x' in globals()); x = 5", note); reply.Stdout != "False\n" {
			t.Fatalf("got %+v", reply)
		}
		c.prints("print(x, open('made').read())", "5 by a cell\n")
		c.holds("sales.csv", salesCSV)
	}

	server.stop(syscall.SIGKILL)
	server = s.serveLinux()
	c = c.through(server.user)
	lostItsVariables("without saving")

	server.stop(syscall.SIGTERM).exits(0)
	agent := linuxtiertest.Agent(t)
	c.ok(nil, os.WriteFile(agent, append(must(os.ReadFile(agent)), "another version"...), 0o755))
	c = c.through(s.with("RUNG_AGENT=" + agent).serveLinux().user)
	lostItsVariables("upgrade")
	c.end()
}

func TestAnyNodeReachesASessionAndSaysWhenItsNodeIsGone(t *testing.T) {
	t.Parallel()
	joined := []string{"RUNG_REDIS_URL=" + redistest.Start(t).URL(), "RUNG_CLUSTER_KEY=cluster-0123456789abcdef0123456789abcdef"}
	hostShell, frontShell := linuxShell(t, api.GVisor).with(joined...).with("RUNG_NODE=host"), linuxShell(t, "none").with(joined...)
	host := hostShell.serveLinux().ready(api.GVisor)
	front := frontShell.serveLinux()
	key := strings.TrimSpace(string(must(os.ReadFile(filepath.Join(hostShell.data, "default.key")))))
	user := must(client.New(frontShell.url(), key))
	defer user.Close()
	awaitThat(t, "the front knows of the host's gVisor", func() bool {
		return slices.ContainsFunc(must(front.admin.Capacity(t.Context())).Nodes, func(n api.Node) bool { return n.Tiers[api.GVisor].Available })
	})

	c := newChat(t, user, api.GVisor)
	large := strings.Repeat(salesCSV, 100_000)
	c.upload("large.csv", large)
	if reply := c.run("x = len(open('large.csv').read())", ""); reply.Route.Node != "host" || reply.Session != c.id {
		t.Errorf("got %+v", reply)
	}
	c.through(host.user).prints("print(x)", fmt.Sprintln(len(large)))
	c.interruptsALoop()
	c.holds("large.csv", large)
	c.ok(user.Pause(t.Context(), c.id))

	host.stop(syscall.SIGKILL)
	_, runErr := user.Run(t.Context(), c.request("x"))
	_, getErr := user.Session(t.Context(), c.id)
	if api.CodeOf(runErr) != api.CodeSessionUnavailable || api.CodeOf(getErr) != api.CodeSessionUnavailable {
		t.Fatalf("with its node gone, a run gave %v, and a look %v", runErr, getErr)
	}
	hostShell.serveLinux()
	awaitThat(t, "the front finds the session again", func() bool {
		_, err := user.Session(t.Context(), c.id)
		return err == nil
	})
	c.prints("print(x)", fmt.Sprintln(len(large)))
	c.end()
}
