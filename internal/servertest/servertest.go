// Package servertest builds and starts the real program, for tests of its clients.
package servertest

import (
	"cmp"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/client"
	"github.com/rung/rung/image/imagetest"
	"github.com/rung/rung/internal/child"
	"github.com/rung/rung/tiers/tiertest"
	"github.com/rung/rung/warmpool/linuxtier/linuxtiertest"
	"github.com/rung/rung/wasm/wasmtest"
)

// AdminKey is that of every server that Start starts.
const AdminKey = "the-admin-key-of-a-test-server"

// Options are all optional.
type Options struct {
	// Tiers are Wasm and gVisor unless set.
	Tiers []api.Tier
	// Env holds further settings, as NAME=value. They win over Start's own.
	Env []string
	// DataDir is a folder of the server's own unless set. A second server may take it once the first has stopped.
	DataDir string
	// Log gets all of the server's log.
	Log io.Writer
}

// Server is a `rung serve` on loopback, with the shared cache.
type Server struct {
	URL   string
	Admin *client.Client
	// Stop ends it cleanly, before its test does.
	Stop func()
	// Process is for signals only.
	Process *os.Process

	log  child.Tail
	done chan struct{}
}

// Start returns once the server answers, and stops it when the test ends. Its
// Linux rungs may still be starting: see Ready.
func Start(t testing.TB, o Options) *Server {
	t.Helper()
	s, data := &Server{done: make(chan struct{})}, cmp.Or(o.DataDir, t.TempDir())
	// A server that was killed leaves its own behind.
	_ = os.Remove(filepath.Join(data, "url"))
	cmd := exec.Command(Program(t), "serve")
	cmd.Env = slices.Concat(Environ(), settings(t, o.Tiers), []string{"RUNG_DATA_DIR=" + data}, o.Env)
	cmd.Stderr = io.MultiWriter(&s.log, cmp.Or(o.Log, io.Discard))
	if err := child.Start(cmd); err != nil {
		t.Fatal(err)
	}
	s.Process = cmd.Process
	go func() {
		_ = cmd.Wait()
		close(s.done)
	}()
	s.Stop = func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		kill := time.AfterFunc(tiertest.Patience, func() { _ = cmd.Process.Kill() })
		defer kill.Stop()
		<-s.done
	}
	t.Cleanup(func() {
		// A clean end, so that it removes its sandboxes.
		if s.Stop(); t.Failed() {
			t.Logf("the server's log ends:\n%s", s.log.String())
		}
	})
	s.until(t, func() bool {
		line, _ := os.ReadFile(filepath.Join(data, "url"))
		s.URL = strings.TrimSpace(string(line))
		return s.URL != ""
	})
	s.Admin = s.Client(t, AdminKey)
	return s
}

// Environ is this process's environment without Rung's own variables.
func Environ() []string {
	return slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "RUNG_") })
}

// settings leave nothing to timing. No sandboxes are kept ready, since refills would take CPU from the other tests.
func settings(t testing.TB, tiers []api.Tier) []string {
	if len(tiers) == 0 {
		tiers = []api.Tier{api.Wasm, api.GVisor}
	}
	var names []string
	for _, tier := range tiers {
		names = append(names, string(tier))
	}
	patience := tiertest.Patience.String()
	env := []string{
		"RUNG_LISTEN=127.0.0.1:0", "RUNG_ADMIN_KEY=" + AdminKey, "RUNG_CACHE_DIR=" + filepath.Dir(CacheDir(t)),
		"RUNG_TIERS=" + strings.Join(names, ","), "RUNG_POOL_MB=1", "RUNG_WASM_BUDGET=" + patience, "RUNG_EGRESS_PROXY=none",
		"RUNG_SESSION_PAUSE_AFTER=24h", "RUNG_SESSION_SAVE_TIMEOUT=1h", wasmtest.Setting(),
	}
	if slices.Contains(tiers, api.GVisor) || slices.Contains(tiers, api.MicroVM) {
		imagetest.Store(t)
		env = append(env, "RUNG_AGENT="+linuxtiertest.Agent(t),
			"RUNG_VMM="+cmp.Or(os.Getenv("RUNG_VMM"), "qemu"), "RUNG_ALLOW_EMULATED_VM=true", "RUNG_VM_BOOT_TIMEOUT="+patience)
		for _, name := range []string{"RUNG_RUNSC", "RUNG_FIRECRACKER", "RUNG_JAILER"} {
			env = append(env, name+"="+os.Getenv(name))
		}
	}
	return env
}

// Ready waits for a rung. One that the host lacks ends the test as tiertest.Missing does.
func (s *Server) Ready(t testing.TB, tier api.Tier) {
	t.Helper()
	var status api.TierStatus
	s.until(t, func() bool {
		capacity, err := s.Admin.Capacity(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		status = capacity.Nodes[0].Tiers[tier]
		return status.Available || !strings.HasPrefix(status.Reason, "it is being set up")
	})
	if !status.Available {
		tiertest.Missing(t, api.Errorf(api.CodeTierUnavailable, "%s: %s", tier, status.Reason))
	}
}

// until allows for a rung's snapshots being made, behind those of other tests.
func (s *Server) until(t testing.TB, condition func() bool) {
	t.Helper()
	for end := time.After(4 * tiertest.Patience); !condition(); {
		select {
		case <-s.done:
			t.Fatal("the server ended")
		case <-end:
			t.Fatal("the server never became ready")
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// Tenant makes a tenant, single unless it says otherwise, and returns the secret of a first key for it.
func (s *Server) Tenant(t testing.TB, tenant api.TenantRequest, key api.KeyRequest) string {
	t.Helper()
	tenant.Tenancy = cmp.Or(tenant.Tenancy, api.TenancySingle)
	if _, err := s.Admin.CreateTenant(t.Context(), tenant); err != nil {
		t.Fatal(err)
	}
	return s.Key(t, tenant.Name, key)
}

// Key makes a key and returns its secret. Its default timeouts, unless set, are tiertest.Patience.
func (s *Server) Key(t testing.TB, tenant string, key api.KeyRequest) string {
	t.Helper()
	key.Defaults.Limits = tiertest.Patient(api.RunRequest{Limits: key.Defaults.Limits}).Limits
	made, err := s.Admin.CreateKey(t.Context(), tenant, key)
	if err != nil {
		t.Fatal(err)
	}
	return made.Key
}

// Client returns a client with this key, which is closed when the test ends.
func (s *Server) Client(t testing.TB, key string) *client.Client {
	t.Helper()
	c, err := client.New(s.URL, key)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}
