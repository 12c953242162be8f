package main

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/client"
	"github.com/rung/rung/image/imagetest"
	"github.com/rung/rung/tiers/tiertest"
	"github.com/rung/rung/warmpool/linuxtier/linuxtiertest"
)

// onLinux runs a test on each Linux rung, or on the one that RUNG_TEST_TIER names.
// If its name ends in OnLinux, `make test-firecracker` runs it too, where there
// is no Go, and no tool but those of the default image.
func onLinux(t *testing.T, test func(t *testing.T, s shell, tier api.Tier)) {
	for _, tier := range []api.Tier{api.GVisor, api.MicroVM} {
		if only := os.Getenv("RUNG_TEST_TIER"); only == "" || only == string(tier) {
			t.Run(string(tier), func(t *testing.T) { test(t, linuxShell(t, tier), tier) })
		}
	}
}

// linuxShell has the settings for one Linux rung alone. It keeps no sandboxes ready, since refills would take CPU from the other tests.
func linuxShell(t *testing.T, tier api.Tier) shell {
	imagetest.Store(t)
	s := newShell(t).with("RUNG_TIERS="+string(tier), "RUNG_AGENT="+linuxtiertest.Agent(t), "RUNG_POOL_MB=1",
		"RUNG_VMM="+cmp.Or(os.Getenv("RUNG_VMM"), "qemu"), "RUNG_ALLOW_EMULATED_VM=true", "RUNG_VM_BOOT_TIMEOUT="+tiertest.Patience.String(),
		"RUNG_SESSION_PAUSE_AFTER=24h", "RUNG_SESSION_SAVE_TIMEOUT=1h", "RUNG_ADMIN_KEY="+clusterAdminKey)
	for _, name := range []string{"RUNG_RUNSC", "RUNG_FIRECRACKER", "RUNG_JAILER"} {
		s = s.with(name + "=" + os.Getenv(name))
	}
	return s
}

// linuxServer is a server process, with clients for its default key and for its admin.
type linuxServer struct {
	*process
	user, admin *client.Client
}

// serveLinux starts a server from a linuxShell. Its rung may not be ready yet.
func (s shell) serveLinux() *linuxServer {
	s.t.Helper()
	server := &linuxServer{process: s.serve()}
	key, _ := os.ReadFile(filepath.Join(s.data, "default.key"))
	server.user = must(client.New(s.url(), cmp.Or(strings.TrimSpace(string(key)), "none")))
	server.admin = must(client.New(s.url(), clusterAdminKey))
	s.t.Cleanup(func() {
		server.user.Close()
		server.admin.Close()
		// A clean end, so that it removes its sandboxes.
		if server.stop(syscall.SIGTERM); s.t.Failed() {
			s.t.Logf("the server's log ends:\n%s", server.stderr.String())
		}
	})
	return server
}

// ready waits for the server's rung. One that the host lacks ends the test as tiertest.Missing does.
func (s *linuxServer) ready(tier api.Tier) *linuxServer {
	s.t.Helper()
	var status api.TierStatus
	if !s.until(func() bool {
		status = must(s.admin.Capacity(s.t.Context())).Nodes[0].Tiers[tier]
		return status.Available || !strings.HasPrefix(status.Reason, "it is being set up")
	}) {
		s.t.Fatalf("the server ended: %s", s.stderr.String())
	}
	if !status.Available {
		tiertest.Missing(s.t, api.Errorf(api.CodeTierUnavailable, "%s", status.Reason))
	}
	return s
}

// longest has the longest timeouts that a tenant allows by default.
func longest() api.Limits {
	return api.Limits{TimeoutMS: api.DefaultCeilings().TimeoutMS, QueueTimeoutMS: api.DefaultCeilings().QueueTimeoutMS}
}

// chat is a session, as a client holds it.
type chat struct {
	t  *testing.T
	c  *client.Client
	id string
}

func newChat(t *testing.T, c *client.Client, tier api.Tier) chat {
	t.Helper()
	made, err := c.CreateSession(t.Context(), api.SessionRequest{Limits: longest()}, client.Pin(tier))
	if err != nil || made.Tier != tier {
		t.Fatalf("got %+v, %v", made, err)
	}
	return chat{t, c, made.ID}
}

func (c chat) through(other *client.Client) chat { return chat{c.t, other, c.id} }

func (c chat) request(code string) api.RunRequest {
	return api.RunRequest{Session: c.id, Code: code, Limits: longest()}
}

func (c chat) ok(_ any, err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// run wants a cell to end well, with a note of loss that has the given part, or with no loss for "".
func (c chat) run(code, note string) *api.RunReply {
	c.t.Helper()
	reply, err := c.c.Run(c.t.Context(), c.request(code))
	if err != nil || reply.Status != api.StatusOK || reply.StateLost != (note != "") || !strings.Contains(reply.StateNote, note) {
		c.t.Fatalf("%s\nshould end well, with the note %q, and gave %+v, %v", code, note, reply, err)
	}
	return reply
}

func (c chat) prints(code, stdout string) {
	c.t.Helper()
	if got := c.run(code, "").Stdout; got != stdout {
		c.t.Fatalf("%s\nprinted %q, want %q", code, got, stdout)
	}
}

func (c chat) end() {
	c.t.Helper()
	c.ok(nil, c.c.EndSession(c.t.Context(), c.id))
}
