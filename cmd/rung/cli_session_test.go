package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/internal/child"
)

func TestTheCommandsOfSessionsAndSecrets(t *testing.T) {
	t.Parallel()
	s := linuxShell(t, api.GVisor)
	s.serveLinux().ready(api.GVisor)
	for name, test := range map[string]func(shell){"sessions": worksInASession, "secrets": brokersSecrets, "prompt": hidesATypedSecret} {
		t.Run(name, func(t *testing.T) { test(s.in(t)) })
	}
}

// word is a command's only output, such as an id or a token.
func (r result) word() string { return strings.TrimSpace(r.exits(0).stdout) }

func worksInASession(s shell) {
	id := s.rung("session", "create", "--queue-timeout", "10m", "--env", "GREETING=hi", "--lifetime", "48h").word()
	cell := func(id, code string, args ...string) result {
		return s.piping(code).run(append(args, "-", "--session", id)...)
	}
	s.write("données.csv", "a,b\n\xff")
	s.rung("file", "put", id, "données.csv", "in/").exits(0, "in/données.csv")
	s.piping("piped").rung("file", "put", id, "-", "/tmp/note").exits(0)
	cell(id, "import os\nx = len(open('in/données.csv', 'rb').read())\nprint(os.environ['GREETING'], open('/tmp/note').read(), end='')\nx").exits(0).prints("hi piped\n5\n")
	cell(id, "x", "--context", "second").exits(1, "NameError")
	s.piping("x").rung("explain", "-", "--session", id).exits(0, "gvisor")

	s.rung("file", "ls", id, "--depth", "2").exits(0, "folder", "in/données.csv")
	s.rung("file", "get", id, "in/données.csv", "-").exits(0).prints("a,b\n\xff")
	s.rung("file", "get", id, "/tmp/note", "données.csv").exits(1, "--overwrite")
	s.rung("file", "get", id, "absent", "données.csv", "--overwrite").exits(1, "not_found")
	s.rung("file", "get", id, "in").exits(1, "is a folder")
	s.rung("file", "get", id, "/tmp/note").exits(0)
	s.holds(map[string]string{"données.csv": "a,b\n\xff", "note": "piped"})
	s.rung("file", "rm", id, "in").exits(0)
	s.rung("file", "ls", id, "in").exits(1, "not_found")

	// Only output that is live can end this loop.
	s.write("loop.py", "x += 1\nprint('looping', flush=True)\nwhile True: pass")
	loop := s.start(patientRun("loop.py", "--session", id)...)
	loop.until(func() bool { return strings.Contains(loop.stdout.String(), "looping") })
	loop.stop(syscall.SIGINT).exits(130, "interrupted")
	cell(id, "x").exits(0).prints("6\n")

	s.rung("session", "pause", id).exits(0, "paused")
	forks := strings.Fields(s.rung("session", "fork", id, "-n", "2").word())
	s.rung("session", "list").exits(0, id, forks[0], forks[1])
	cell(forks[0], "x").exits(0).prints("6\n")
	cell(forks[0], "os._exit(3)").exits(3, "the session lost state")
	if got := decode[api.Session](s.rung("session", "update", id, "--idle-timeout", "30h", "--json")); got.IdleTimeoutMS != 30*3600e3 {
		s.t.Errorf("got %+v", got)
	}
	s.rung("session", "rm", "ses_0", id, forks[0]).exits(1, "not_found", "ended "+id, "ended "+forks[0])
	s.rung("session", "rm", forks[1], "--admin").exits(0)
	if left := decode[api.SessionList](s.rung("session", "list", "--admin", "--json")).Sessions; len(left) > 0 {
		s.t.Errorf("left %+v", left)
	}
}

func brokersSecrets(s shell) {
	const stored, sealed = "stored-value", "sealed-value"
	checker := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintln(w, r.Header.Get("A") == stored, r.Header.Get("B") == sealed)
	}))
	defer checker.Close()
	other := httptest.NewServer(http.NotFoundHandler())
	defer other.Close()
	host := checker.Listener.Addr().String()

	s.rung("tenant", "create", "acme", "--tenancy", "single", "--allow", host).exits(0)
	if got := decode[api.Tenant](s.rung("tenant", "update", "acme", "--allow-private", host, "--json")).Egress; len(got.Allow) != 1 || len(got.AllowPrivate) != 1 {
		s.t.Errorf("got %+v", got)
	}
	s = s.with("RUNG_API_KEY=" + s.rung("key", "create", "acme", "--author", "trusted", "--scope", "network,private,secret:*").word())
	s.piping(stored+"\r\n").rung("secret", "set", "A", "--tenant", "acme", "--host", host).exits(0)
	s.rung("secret", "list", "acme").exits(0, "A", host)
	for _, args := range [][]string{{"set", "A", stored}, {"set", "A=" + stored}, {"seal", stored}} {
		if said := s.rung(append([]string{"secret", "--host", host}, args...)...).exits(1, "never an argument"); strings.Contains(said.stderr, stored) {
			s.t.Errorf("it said %s", said.stderr)
		}
	}
	s = s.with("B=" + s.piping(sealed).rung("secret", "seal", "--host", host).word())

	s.write("call.sh", fmt.Sprintf(`curl -s -H "A: $A" -H "B: $B" %s; curl -s -o /dev/null %s; true`, checker.URL, other.URL))
	args := []string{"call.sh", "--allow", host, "--secret", "A", "--sealed", "B"}
	s.rung(append([]string{"explain"}, args...)...).exits(0, "reach secrets")
	s.run(args...).exits(0, "rung: denied "+other.Listener.Addr().String()).prints("true true\n")
	s.rung("explain", "call.sh", "--package", "rich>=1,<99").exits(1, "scope packages")
	s.rung("secret", "rm", "A", "--tenant", "acme").exits(0)
	s.run(args...).exits(125, "no secret")
}

func hidesATypedSecret(s shell) {
	screen, terminal := openTerminal(s.t)
	var asked child.Tail
	cmd := s.command(binary, "secret", "set", "TYPED", "--host", "api.example.com")
	cmd.Stdin, cmd.Stderr = terminal, &asked
	if err := cmd.Start(); err != nil {
		s.t.Fatal(err)
	}
	awaitThat(s.t, "it asks for the value", func() bool { return strings.Contains(asked.String(), "Value") })
	must(io.WriteString(screen, "typed-value\n"))
	err := cmd.Wait()
	_ = terminal.Close()
	if shown, _ := io.ReadAll(screen); err != nil || len(shown) > 0 {
		s.t.Errorf("the terminal showed %q, and it said %s, %v", shown, asked.String(), err)
	}
	s.rung("secret", "list").exits(0, "TYPED")
}
