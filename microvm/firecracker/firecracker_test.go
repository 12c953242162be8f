package firecracker

import (
	"context"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// These tests need no Firecracker. 'make test-firecracker' runs the real one.

func TestOnlyRecentReleasesAreTaken(t *testing.T) {
	for said, want := range map[string]string{
		"Firecracker v1.16.1": "", "Jailer v1.17.0-dev": "", "Firecracker v2.0.0\nmore": "",
		"Firecracker v1.16.0": "too old", "Firecracker v1.9.9": "too old", "QEMU v7.2.0": "isn't Firecracker's",
	} {
		version, err := parseVersion(said)
		if want == "" && (err != nil || !strings.Contains(said, " v"+version)) || want != "" && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%q gave %q, %v", said, version, err)
		}
	}
	if _, err := Find(t.Context(), "/missing/firecracker", "", ""); err == nil || !strings.Contains(err.Error(), "install Firecracker 1.16.1") {
		t.Errorf("got %v", err)
	}
}

func TestConnectLeavesTheAgentsBytes(t *testing.T) {
	type line struct {
		io.Reader
		io.Writer
	}
	var sent strings.Builder
	answer := strings.NewReader("OK 1073741824\nframe")
	err := connect(line{answer, &sent}, 7)
	if rest, _ := io.ReadAll(answer); err != nil || sent.String() != "CONNECT 7\n" || string(rest) != "frame" {
		t.Errorf("sent %q, left %q, %v", &sent, rest, err)
	}
	for _, bad := range []string{"", "OK 1", "NO\n", "OK " + strings.Repeat("1", 100) + "\n"} {
		if connect(line{strings.NewReader(bad), io.Discard}, 7) == nil {
			t.Errorf("%q was taken", bad)
		}
	}
}

func TestDialTakesLongPathsAndNoLinks(t *testing.T) {
	dir := filepath.Join(t.TempDir(), strings.Repeat("long", 40))
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	listener, err := net.Listen("unix", "real")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if err := os.Symlink("real", "link"); err != nil {
		t.Fatal(err)
	}
	// A context that has ended allows one try.
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for name, want := range map[string]bool{"real": true, "link": false, "absent": false} {
		conn, err := jail(dir).dial(ctx, name)
		if (err == nil) != want {
			t.Errorf("%s: %v", name, err)
		} else if want {
			conn.Close()
		}
	}
}

func TestAFileOnAnotherFileSystemIsCopiedOnce(t *testing.T) {
	other, err := os.MkdirTemp("/dev/shm", "rung-test")
	if err != nil {
		t.Skip(err)
	}
	defer os.RemoveAll(other)
	s, source := stage{dir: t.TempDir()}, filepath.Join(other, "image")
	if err := os.WriteFile(source, []byte("data"), 0o644); err != nil {
		t.Fatal(err)
	}
	var links []os.FileInfo
	for _, name := range []string{"a", "b"} {
		to := filepath.Join(s.dir, name)
		err := s.link(source, to)
		if got, _ := os.ReadFile(to); err != nil || string(got) != "data" {
			t.Fatalf("got %q, %v", got, err)
		}
		info, _ := os.Stat(to)
		links = append(links, info)
	}
	if !os.SameFile(links[0], links[1]) {
		t.Error("two jails got two copies")
	}
}
