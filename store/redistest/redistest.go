// Package redistest runs real Redis servers for tests, on loopback.
package redistest

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/rung/rung/internal/child"
)

const patience = 2 * time.Minute

// Tests stop servers on purpose, and go-redis would print each failed dial.
func init() { logging.Disable() }

// Server is one redis-server, which ends with its test. It keeps its address
// across restarts. Only the test's goroutine may stop, start or pause it.
type Server struct {
	t    testing.TB
	dir  string
	port int
	args []string
	// admin reaches the server by a socket file, whatever its port demands.
	admin *redis.Client

	cmd    *exec.Cmd
	exited chan struct{}
}

// Start runs a server that saves nothing by itself. Each of config is a line of
// redis.conf, in which {port} stands for the server's port.
func Start(t testing.TB, config ...string) *Server {
	t.Helper()
	return start(t, nil, config)
}

// StartSentinel runs a sentinel, configured as Start's server is.
func StartSentinel(t testing.TB, config ...string) *Server {
	t.Helper()
	return start(t, []string{"--sentinel"}, config)
}

func start(t testing.TB, flags, config []string) *Server {
	t.Helper()
	if _, err := exec.LookPath("redis-server"); err != nil {
		if os.Getenv("CI") == "" {
			t.Skipf("install redis-server: %v", err)
		}
		t.Fatalf("install redis-server: %v", err)
	}
	s := &Server{t: t}
	var err error
	s.dir, err = os.MkdirTemp("", "redis") // A test's own folder can be too long for a socket's path.
	s.must(err)
	t.Cleanup(func() { os.RemoveAll(s.dir) })
	s.reservePort()

	socket, file := filepath.Join(s.dir, "socket"), filepath.Join(s.dir, "redis.conf")
	options := &redis.Options{Network: "unix", Addr: socket, ReadTimeout: patience, MaxRetries: -1, DialerRetries: 1}
	lines := []string{"bind 127.0.0.1", "port {port}", "dir " + s.dir, "unixsocket " + socket, `save ""`}
	for _, line := range config {
		if password, ok := strings.CutPrefix(line, "requirepass "); ok {
			options.Password = password
		}
		lines = append(lines, line)
	}
	s.must(os.WriteFile(file, []byte(strings.ReplaceAll(strings.Join(lines, "\n"), "{port}", strconv.Itoa(s.port))+"\n"), 0o600))
	s.args, s.admin = append([]string{file}, flags...), redis.NewClient(options)
	t.Cleanup(func() {
		s.kill()
		s.admin.Close()
	})
	s.launch()
	return s
}

// reservePort binds a free port for the whole test, and never listens on it. The
// kernel then gives it to nobody who asks for any port, but lets Redis have it by number.
func (s *Server) reservePort() {
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	s.must(err)
	s.t.Cleanup(func() { syscall.Close(fd) })
	s.must(syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	s.must(syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1))
	addr, err := syscall.Getsockname(fd)
	s.must(err)
	s.port = addr.(*syscall.SockaddrInet4).Port
}

func (s *Server) launch() {
	s.t.Helper()
	var output child.Tail
	cmd, exited := exec.Command("redis-server", s.args...), make(chan struct{})
	cmd.Stdout, cmd.Stderr = &output, &output
	s.must(child.Start(cmd))
	s.cmd, s.exited = cmd, exited
	go func() {
		defer close(exited)
		_ = cmd.Wait()
	}()
	for deadline := time.After(patience); !s.answers(); {
		select {
		case <-exited:
			s.t.Fatalf("redis-server ended: %s", output.String())
		case <-deadline:
			s.t.Fatalf("redis-server never answered: %s", output.String())
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// answers asks with a new client, since a pool that failed to dial rests for a second.
func (s *Server) answers() bool {
	o := s.admin.Options()
	probe := redis.NewClient(&redis.Options{Network: o.Network, Addr: o.Addr, Password: o.Password, MaxRetries: -1, DialerRetries: 1})
	defer probe.Close()
	return probe.Ping(s.t.Context()).Err() == nil
}

func (s *Server) kill() {
	if s.cmd != nil {
		_ = s.cmd.Process.Kill()
		<-s.exited
		s.cmd = nil
	}
}

func (s *Server) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// Addr is the server's host and port.
func (s *Server) Addr() string { return "127.0.0.1:" + strconv.Itoa(s.port) }

// URL is the server's address for RUNG_REDIS_URL.
func (s *Server) URL() string { return "redis://" + s.Addr() }

// Monitor is the line that makes a sentinel, on its own, watch this server under a name.
func (s *Server) Monitor(name string) string {
	return "sentinel monitor " + name + " 127.0.0.1 " + strconv.Itoa(s.port) + " 1"
}

// Client makes a new, patient client, which is closed with the test.
func (s *Server) Client() redis.UniversalClient {
	o := s.admin.Options()
	client := redis.NewClient(&redis.Options{
		Network: o.Network, Addr: o.Addr, Password: o.Password,
		ReadTimeout: patience, ContextTimeoutEnabled: true, DialerRetries: 1,
	})
	s.t.Cleanup(func() { client.Close() })
	return client
}

// Save writes the snapshot that Crash comes back from.
func (s *Server) Save() {
	s.t.Helper()
	s.must(s.admin.Save(s.t.Context()).Err())
}

// Stop saves the data and ends the server, if it is running.
func (s *Server) Stop() {
	s.t.Helper()
	if s.cmd != nil {
		s.Resume()
		s.Save()
		s.kill()
	}
}

// Kill ends the server without saving.
func (s *Server) Kill() { s.kill() }

// Restart stops the server if it is running, and starts it with its saved data or with none.
func (s *Server) Restart(keepData bool) {
	s.t.Helper()
	s.Stop()
	if !keepData {
		if err := os.Remove(filepath.Join(s.dir, "dump.rdb")); !errors.Is(err, os.ErrNotExist) {
			s.must(err)
		}
	}
	s.launch()
}

// Crash kills the server, and starts it with the data of its last Save.
func (s *Server) Crash() {
	s.t.Helper()
	s.kill()
	s.launch()
}

// Pause freezes the server: it takes connections, and answers nothing.
func (s *Server) Pause() { s.must(s.cmd.Process.Signal(syscall.SIGSTOP)) }

// Resume undoes Pause.
func (s *Server) Resume() { s.must(s.cmd.Process.Signal(syscall.SIGCONT)) }
