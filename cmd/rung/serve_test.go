package main

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/rung/rung/api"
)

func TestEveryStartPrintsALineThatWorks(t *testing.T) {
	stranger := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("%s %s went through the proxy", r.Method, r.URL)
	}))
	defer stranger.Close()
	s := newShell(t)
	s.rung("setup").exits(0, "wasm: ready")
	s = s.with("http_proxy="+stranger.URL, "no_proxy=", "NO_PROXY=")
	works := func(server *process) {
		t.Helper()
		if reply := decode[api.RunReply](s.exec("sh", "-c", server.curlLine())); reply.Stdout != "2\n" {
			t.Fatalf("%s\ngave %+v", server.curlLine(), reply)
		}
	}

	first := s.serve()
	works(first)
	keys := map[string]string{}
	for _, name := range []string{"admin.key", "default.key"} {
		path := filepath.Join(s.data, name)
		keys[name] = strings.TrimSpace(string(must(os.ReadFile(path))))
		if mode := must(os.Stat(path)).Mode(); mode != 0o600 {
			t.Errorf("%s has mode %v", name, mode)
		}
	}
	if said := first.stop(syscall.SIGINT).exits(0); strings.Contains(said.stdout+said.stderr, keys["admin.key"]) {
		t.Error("the first start printed the admin key")
	}

	second := s.serve()
	works(second)
	listed := decode[api.KeyList](s.with("RUNG_ADMIN_KEY="+keys["admin.key"]).rung("key", "list", "--json"))
	s.rung("key", "revoke", listed.Keys[0].ID).exits(0)
	said := second.stop(syscall.SIGTERM).exits(0)
	for name, key := range keys {
		if strings.Contains(said.stdout+said.stderr, key) {
			t.Errorf("the second start logged %s", name)
		}
	}

	third := s.serve()
	s = s.with("RUNG_API_KEY=" + strings.TrimSpace(s.rung("key", "create").exits(0).stdout))
	works(third)
}

func TestAClashIsRefusedWithItsCure(t *testing.T) {
	s := newShell(t)
	taken := must(net.Listen("tcp", "127.0.0.1:0"))
	defer func() { _ = taken.Close() }()
	// With an empty cache, a refusal that came after set-up would leave downloads there.
	cache := t.TempDir()
	s.with("RUNG_LISTEN="+taken.Addr().String(), "RUNG_CACHE_DIR="+cache).rung("serve").exits(1, taken.Addr().String(), "RUNG_LISTEN")
	s.with("RUNG_ZONE=dmz", "RUNG_WASM_SLOTS=many").rung("serve").exits(1, "RUNG_ZONE", "RUNG_WASM_SLOTS")
	s.write("file", "")
	s.with("RUNG_DATA_DIR=file").rung("serve").exits(1, "RUNG_DATA_DIR")

	server := s.with("RUNG_ADMIN_KEY=chosen-by-the-operator").serve()
	s.with("RUNG_CACHE_DIR="+cache).rung("serve").exits(1, s.url(), "RUNG_DATA_DIR")
	if left := must(os.ReadDir(cache)); len(left) > 0 {
		t.Errorf("the cache holds %v", left)
	}
	s.rung("tenant", "list").exits(1, "set RUNG_ADMIN_KEY")
	s.with("RUNG_ADMIN_KEY=chosen-by-the-operator").rung("tenant", "list").exits(0, "default")

	server.stop(syscall.SIGKILL)
	s.piping("1").run("-").exits(125, "no server is running", "rung serve")
	s.serve()
	s.piping("1").run("-").exits(0).prints("1\n")
}

func TestShutdownLetsARunFinish(t *testing.T) {
	s := newShell(t).with("RUNG_DRAIN_TIMEOUT=10m")
	server := s.serve()
	run := s.piping("import time; time.sleep(3); print('finished')").start(patientRun("-")...)
	run.until(func() bool { return s.busy() == 1 })
	server.stop(syscall.SIGTERM).exits(0)
	run.wait().exits(0, "finished")
}

func TestASignalCancelsARunThatWillNotFinish(t *testing.T) {
	s := newShell(t).with("RUNG_DRAIN_TIMEOUT=100ms")
	server := s.serve()
	sleeper := func() *process {
		run := s.piping("import time; time.sleep(3600)").start(patientRun("-")...)
		if !run.until(func() bool { return s.busy() == 1 }) {
			t.Fatalf("the run ended: %+v", run.wait())
		}
		return run
	}
	sleeper().stop(syscall.SIGINT).exits(130, "interrupted")
	server.until(func() bool { return s.busy() == 0 })

	run := sleeper()
	server.stop(syscall.SIGTERM).exits(0, "RUNG_DRAIN_TIMEOUT")
	// A run counts as busy a moment before its program starts, and until then it is refused instead.
	if ended := run.wait(); ended.code == 125 {
		ended.exits(125, "shutting down")
	} else {
		ended.exits(137, "cancelled")
	}
}

func TestDoctorNamesTheCureAndInstallsNothing(t *testing.T) {
	s := newShell(t)
	cache := t.TempDir()
	s.with("RUNG_CACHE_DIR="+cache).rung("doctor").exits(1, "not ready", "rung setup")
	if left := must(os.ReadDir(cache)); len(left) > 0 {
		t.Errorf("the cache holds %v", left)
	}
	s.with("RUNG_CACHE_DIR="+cache, "PATH=").rung("setup").exits(1, "wasm: failed", "npm")
	toolless := s.with("RUNG_CACHE_DIR="+cache, "PATH=", "RUNG_TIERS=gvisor,microvm")
	toolless.rung("setup").exits(0, "gvisor: skipped", "microvm: skipped", "mmdebstrap")
	toolless.rung("doctor").exits(1, "gvisor     not ready", "mmdebstrap")

	s.rung("setup").exits(0)
	s.with("RUNG_LISTN=x").rung("doctor").exits(0, "switched off; add it to RUNG_TIERS", "stand-ins  none", "RUNG_LISTN")
	if found := decode[api.Node](s.rung("doctor", "--json")).Tiers; !found[api.Wasm].Available || found[api.GVisor].Available {
		t.Errorf("doctor found %+v", found)
	}
}

func TestMisuseIsAnError(t *testing.T) {
	s := newShell(t)
	s.rung("version").exits(0, "rung ")
	s.rung().exits(0, "serve")
	s.rung("serv").exits(1, "is it serve")
	s.rung("tenant", "craete", "x").exits(1, "is it create")
	s.rung("tenant", "create").exits(1, "NAME is missing")
	s.rung("serve", "now").exits(1, "too many")
	s.rung("run").exits(125, "FILE|- is missing")
	s.rung("run", "--timeout", "5", "x.py").exits(125, "--timeout", "unit")
}
