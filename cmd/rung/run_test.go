package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/rung/rung/api"
)

func TestAgainstOneServer(t *testing.T) {
	s := newShell(t)
	s.serve()
	for name, test := range map[string]func(shell){
		"streams and exit code": passesThingsOn, "languages": guessesTheLanguage, "files": sendsAndSavesFiles,
		"failures": tellsFailuresApart, "terminal": sparesTheTerminal, "explain": explains, "batch": runsABatch,
		"tenants and keys": managesTenantsAndKeys, "other servers": keepsLocalKeysLocal,
	} {
		t.Run(name, func(t *testing.T) { test(s.in(t)) })
	}
}

func passesThingsOn(s shell) {
	s.write("main.py", `import os, sys
print(sys.argv[1:], os.environ["A"], os.environ["B"], input())
print("\x1b[2Joops", file=sys.stderr)
sys.exit(7)`)
	s.with("B=inherited").piping("piped\n").run("main.py", "-e", "A=x=y", "-e", "B", "--", "--json", "é").
		exits(7, "\x1b[2Joops\n").prints("['--json', 'é'] x=y inherited piped\n")

	s.write("in.txt", "from a file")
	s.piping("print(input(), end='')\n6 * 7").run("-", "--stdin", "in.txt").exits(0).prints("from a file\n42\n")
	s.piping("print(6, end='')\n6 * 7").run("-", "--no-stream").exits(0).prints("6\n42\n")
	s.piping("6 * 7").run("-", "--no-results").exits(0).prints("")
	reply := decode[api.RunReply](s.piping("1 / 0").run("-", "--json", "--tier", "wasm").exits(1))
	if reply.Exception == nil || reply.Exception.Name != "ZeroDivisionError" || reply.Tier != api.Wasm {
		s.t.Errorf("got %+v", reply)
	}
}

func guessesTheLanguage(s shell) {
	for name, code := range map[string]string{
		"a.JS": "console.log(2)", "a.mts": "const n: number = 2; console.log(n)",
		"script": "#!/usr/bin/env node\nconsole.log(2)", "plain": "print(2)",
	} {
		s.write(name, code)
		s.run(name).exits(0).prints("2\n")
	}
	s.piping("console.log(2)").run("-", "-l", "js").exits(0).prints("2\n")
	// A module whose _start returns at once.
	s.write("a.out", "\x00asm\x01\x00\x00\x00\x01\x04\x01\x60\x00\x00\x03\x02\x01\x00\x05\x03\x01\x00\x01"+
		"\x07\x13\x02\x06_start\x00\x00\x06memory\x02\x00\x0a\x04\x01\x02\x00\x0b")
	s.run("a.out").exits(0)
	s.write("a.cob", "STOP RUN.")
	s.run("a.cob").exits(125, "language", "cob")
}

func sendsAndSavesFiles(s shell) {
	for name, content := range map[string]string{
		"edit.txt": "old", "notes.txt": "mine", "data/raw.bin": "\xff\x00", "data/.env": "secret", "fixed.txt": "fixed",
		"main.py": `import os
print(os.listdir("data"), open("renamed").read(), os.path.exists("notes.txt"))
try:
    open("renamed", "w")
except OSError:
    print("read-only")
os.mkdir("out")
open("out/copy.bin", "wb").write(open("data/raw.bin", "rb").read())
for name in "edit.txt", "notes.txt", ".envrc":
    with open(name, "w") as f:
        f.write("new")
class Chart:
    def _repr_png_(self): return b"\x89PNG"
Chart()`,
	} {
		s.write(name, content)
	}
	args := []string{"main.py", "-f", "edit.txt", "-f", "data", "--read-only", "renamed=fixed.txt"}
	s.run(append(args, "--json")...).exits(0)
	s.run(append(args, "--no-save")...).exits(0)
	s.holds(map[string]string{"edit.txt": "old", "out/copy.bin": ""})

	s.run(args...).exits(0, "replaced edit.txt", "saved notes.1.txt", ".envrc wasn't saved").prints("['raw.bin'] fixed False\nread-only\n")
	s.holds(map[string]string{
		"edit.txt": "new", "notes.txt": "mine", "notes.1.txt": "new", "out/copy.bin": "\xff\x00", "result-1.png": "\x89PNG", ".envrc": "",
	})
	s.run(append(args, "--out", "there")...).exits(0)
	s.run(append(args, "--overwrite")...).exits(0, "replaced notes.txt")
	s.holds(map[string]string{"there/.envrc": "new", "notes.txt": "new"})
	s.run(append(args, "--out", "fixed.txt")...).exits(125, "not all of its files were saved")
}

func tellsFailuresApart(s shell) {
	s.write("main.py", "while True: pass")
	s.run("main.py", "--timeout", "300ms").exits(137, "--timeout")
	s.run("main.py", "--memory-mb", "-1").exits(125, "invalid_request", "memory_mb")
	s.run("main.py", "--tier", "docker").exits(125, "invalid_request")
	s.run("main.py", "--tier", "gvisor").exits(125, "tier_unavailable")
	s.run("main.py", "-e", "NOT_SET_ANYWHERE").exits(125, "NOT_SET_ANYWHERE")
	s.run("main.py", "-f", "absent.csv").exits(125, "absent.csv")
	s.run("absent.py").exits(125, "absent.py")
	s.run("main.py", "\xff").exits(125, "UTF-8")
	s.piping("\xff").run("main.py").exits(125, "stdin isn't UTF-8")
	s.piping("\xff").run("-").exits(125, "isn't UTF-8")
	s.with("RUNG_API_KEY=wrong").run("main.py").exits(125, "unauthorized", "RUNG_API_KEY")
}

// openTerminal returns a new terminal, and the end at which its user reads and types.
func openTerminal(t *testing.T) (screen, terminal *os.File) {
	screen = must(os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0))
	t.Cleanup(func() { _ = screen.Close() })
	if err := unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0); err != nil {
		t.Fatal(err)
	}
	return screen, must(os.OpenFile(fmt.Sprint("/dev/pts/", must(unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN))), os.O_RDWR|unix.O_NOCTTY, 0))
}

func sparesTheTerminal(s shell) {
	screen, terminal := openTerminal(s.t)
	s.write("main.py", `print("\x1b[1mbold\x1b]0;title\a", end="")`)
	cmd := s.command(binary, patientRun("main.py")...)
	cmd.Stdin, cmd.Stdout = terminal, terminal
	err := cmd.Run()
	_ = terminal.Close()
	if shown, _ := io.ReadAll(screen); err != nil || string(shown) != "\x1b[1mbold"+`\x1b]0;title\a`+"\x1b[0m" {
		s.t.Errorf("the terminal got %q, %v", shown, err)
	}
}

func explains(s shell) {
	s.piping("while True: pass").rung("explain", "-").exits(0, "rung     wasm", "score    30", "because")
	got := decode[api.Explanation](s.piping("1").rung("explain", "-", "--json", "--tenancy", "multi", "--reach", "secrets"))
	if got.Tier != "" || got.Route.Score != 100 {
		s.t.Errorf("got %+v", got)
	}
}

func managesTenantsAndKeys(s shell) {
	s.rung("tenant", "create", "acme", "--tenancy", "single", "--wasm=false", "--memory-mb", "1024").exits(0, "acme", "1024 MiB")
	s.rung("tenant", "create", "acme").exits(1, "already exists")
	s.rung("tenant", "update", "acme", "--cpus", "2").exits(0)
	if got := decode[api.Tenant](s.rung("tenant", "get", "acme", "--json")); got.Wasm || got.Limits.MemoryMB != 1024 || got.Limits.CPUs != 2 {
		s.t.Errorf("got %+v", got)
	}
	s.rung("tenant", "update", "acme", "--wasm").exits(0)

	s.rung("key", "create", "acme", "--expires", "soon").exits(1, "--expires")
	secret := s.rung("key", "create", "acme", "--author", "trusted", "--scope", "override", "--expires", "24h").exits(0).stdout
	holder := s.with("RUNG_API_KEY=" + secret).piping("1")
	if reply := decode[api.RunReply](holder.run("-", "--json")); reply.Route.Author != api.AuthorTrusted {
		s.t.Errorf("got %+v", reply)
	}
	key := decode[api.KeyList](s.rung("key", "list", "acme", "--json")).Keys[0]
	s.rung("key", "list", "acme").exits(0, key.ID, "override")
	s.rung("key", "revoke", key.ID).exits(0)
	holder.run("-").exits(125, "unauthorized")

	s.rung("tenant", "delete", "acme").exits(0)
	s.rung("tenant", "get", "acme").exits(1, "not_found")
	s.rung("capacity").exits(0, "wasm", "ready")
}

func keepsLocalKeysLocal(s shell) {
	const hostile = "evil\x1b[2J\u009b"
	var calls atomic.Int32
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		calls.Add(1)
		var reply any = api.TenantList{Tenants: []api.Tenant{{Name: hostile + "\n"}}}
		switch r.URL.Path {
		case "/run":
			reply = api.RunReply{Status: api.StatusOK, Files: []api.OutputFile{{Path: "../" + hostile, Content: "x"}}}
		case "/explain":
			w.WriteHeader(http.StatusBadRequest)
			reply = api.ErrorReply{Error: api.Errorf(api.CodeInvalidRequest, "%s", hostile)}
		}
		_ = json.NewEncoder(w).Encode(reply)
	}))
	defer other.Close()
	s.with("RUNG_URL=" + s.url() + "/").piping("1").run("-").exits(0)
	away := s.with("RUNG_URL=" + other.URL).piping("1")
	away.run("-").exits(125, "set RUNG_API_KEY")
	away.rung("tenant", "list").exits(1, "set RUNG_ADMIN_KEY")
	if calls.Load() > 0 {
		s.t.Fatal("another server was called without a key of its own")
	}

	away = away.with("RUNG_API_KEY=its-own", "RUNG_ADMIN_KEY=its-own")
	for _, said := range []result{
		away.run("-", "--no-stream").exits(125, "evil"), away.rung("explain", "-").exits(1, "evil"),
		away.rung("tenant", "list").exits(0, "evil"), away.rung("tenant", "list", "--json").exits(0, "evil"),
	} {
		if strings.ContainsAny(said.stdout+said.stderr, "\x1b\u009b") {
			s.t.Errorf("a control got through: %+v", said)
		}
	}
}
