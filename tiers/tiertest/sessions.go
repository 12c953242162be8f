package tiertest

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

const (
	// sessionStart leaves a variable, a seeded generator, a file, and a connection to a thread that echoes.
	sessionStart = `import os, random, socket, threading
def echo(peer):
    while data := peer.recv(99): peer.send(data)
server = socket.create_server(('127.0.0.1', 0))
line = socket.create_connection(server.getsockname())
threading.Thread(target=echo, args=server.accept()[:1], daemon=True).start()
def ask():
    with socket.create_connection(('127.0.0.1', int(os.environ['HTTP_PROXY'].rsplit(':', 1)[1]))) as proxy:
        proxy.send(b'GET http://example.com/ HTTP/1.1\r\n\r\n')
        return proxy.makefile().read()
import layered
count = layered.ONE
random.seed(7)
with open('made', 'w') as f: f.write(open('given').read().upper())`
	sessionStep = "count += 1\nline.send(b'echo')\nprint(count, open('made').read(), line.recv(99).decode(), ask())"
	sessionDraw = "print(random.random(), os.urandom(9).hex())"
	// seventhSeed is the first number that Python draws after random.seed(7).
	seventhSeed = "0.32383276483316237"
)

// Sessions holds a Keeper to the contract. It follows one session, since each machine that starts is costly.
func Sessions(t *testing.T, keeper tiers.Keeper) {
	ctx := t.Context()
	s := OpenSession(t, keeper, api.Limits{MemoryMB: 48, WorkspaceMB: 96})
	if busy := keeper.Status().Busy; busy != 0 {
		t.Errorf("an idle session holds %d slots", busy)
	}
	_, err := s.Files().Write(ctx, "given", strings.NewReader("text"), -1)
	if err := errors.Join(err, s.Mount(ctx, Layer(t)), s.Wire(ctx, Answering("first"))); err != nil {
		t.Fatal(err)
	}
	s.Print(t, python(sessionStart))
	cat, err := s.Processes().Start(ctx, tiers.Command{Argv: []string{"cat"}, Stdin: true})
	if err != nil {
		t.Fatal(err)
	}
	s.Expect(t, python(sessionStep), "2 TEXT echo first")

	if err := s.Save(ctx, obstructed(t)); err == nil || s.Err() != nil {
		t.Fatalf("a save that can't be finished gave %v, and left the box with %v", err, s.Err())
	}
	s.Expect(t, python(sessionStep), "3 TEXT echo first")

	dir := s.Pause(t)
	<-s.Done()
	if _, _, err := s.Try(ctx, python("1")); !errors.Is(err, tiers.ErrBoxLost) {
		t.Errorf("a cell in a saved box gave %v", err)
	}
	if info, err := os.Stat(dir); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the saved folder is %v, %v", info.Mode(), err)
	}
	refusesStaleStates(t, s, dir)

	seen := map[string]bool{seventhSeed: true}
	for range 2 {
		fork := s.Resume(t, dir, true)
		for value := range strings.FieldsSeq(fork.Print(t, python("count = -1\nos.remove('made')\n"+sessionDraw))) {
			seen[value] = true
		}
		fork.Close()
	}
	if len(seen) != 5 {
		t.Errorf("two forks and their parent drew %v", seen)
	}

	for _, count := range []int{4, 5} {
		if s = s.Resume(t, dir, false); count == 4 {
			s.Expect(t, python("print(random.random())"), seventhSeed)
		}
		if err := s.Wire(ctx, Answering("again")); err != nil {
			t.Fatal(err)
		}
		if s.Expect(t, python(sessionStep), fmt.Sprint(count, " TEXT echo again")); count == 4 {
			dir = s.Pause(t)
		}
	}
	said := tiers.NewCollector(99)
	err = s.Processes().Input(ctx, cat.PID, []byte("alive"), true)
	code, followErr := s.Processes().Follow(ctx, cat.PID, said)
	if got := said.Reply(&tiers.Outcome{}).Stdout; err != nil || followErr != nil || code != 0 || got != "alive" {
		t.Errorf("after two resumes a process said %q and ended with %d, %v, %v", got, code, err, followErr)
	}
	limitsMemory(t, s)
}

// limitsMemory shows that files have room of their own, and that a hog takes only its interpreter with it.
func limitsMemory(t *testing.T, s *Session) {
	s.Expect(t, python("with open('large', 'wb') as f:\n    for _ in range(64): f.write(b'x' * (1 << 20))\nprint(count)"), "5")
	reply, outcome, err := s.Try(t.Context(), python("import time\nhog = b'x' * (100 << 20)\ntime.sleep(1000)"))
	if err != nil || reply.Status != api.StatusMemoryLimit || !outcome.StateLost {
		t.Fatalf("a hog gave %+v, %+v, %v", reply, outcome, err)
	}
	s.Expect(t, bash("cat made"), "TEXT")
	// A VM may be run without cgroups, and then has no count.
	if s.Keeper.Name() == api.GVisor && s.CPU() <= 0 {
		t.Error("the box has used no CPU")
	}
}

func refusesStaleStates(t *testing.T, s *Session, dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		links := linked(t, dir)
		path := filepath.Join(links, entry.Name())
		for _, harm := range []func() error{func() error { return os.Remove(path) }, func() error { return os.WriteFile(path, []byte("{"), 0o600) }} {
			if err := harm(); err != nil {
				t.Fatal(err)
			}
			if _, err := s.Keeper.Resume(t.Context(), s.Spec, links, false); !errors.Is(err, tiers.ErrStale) {
				t.Errorf("a state without a sound %s gave %v", entry.Name(), err)
			}
		}
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := s.Keeper.Resume(ended, s.Spec, dir, false); !errors.Is(err, context.Canceled) {
		t.Errorf("a resume that was cancelled gave %v", err)
	}
}

// obstructed is a folder that takes a machine's state, and then fails the save, as a disk that fills at the last moment would.
func obstructed(t *testing.T) string {
	dir := t.TempDir()
	if err := os.Symlink("absent", filepath.Join(dir, "obstacle")); err != nil {
		t.Fatal(err)
	}
	return dir
}

// Answering is a way out on which every connection gets text for its first bytes.
func Answering(text string) tiers.Wiring {
	return tiers.Wiring{Serve: func(conn net.Conn) {
		defer conn.Close()
		_, _ = conn.Read(make([]byte, 4096))
		_, _ = io.WriteString(conn, text)
	}}
}

// Layer holds the Python module layered, whose ONE is 1.
func Layer(t testing.TB) tiers.Layer {
	const source = "ONE = 1\n"
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	err := errors.Join(
		w.WriteHeader(&tar.Header{Name: "python/", Typeflag: tar.TypeDir, Mode: 0o755}),
		w.WriteHeader(&tar.Header{Name: "python/layered.py", Mode: 0o644, Size: int64(len(source))}),
	)
	_, writeErr := io.WriteString(w, source)
	if err := errors.Join(err, writeErr, w.Close()); err != nil {
		t.Fatal(err)
	}
	return tiers.Layer{Tar: &archive, Bytes: 1 << 20}
}
