package npm

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOnlyThePinnedContentIsAccepted(t *testing.T) {
	if err := (Pin{}).Check(); err != nil && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	dir := t.TempDir()
	for name, content := range map[string]string{"package.json": `{"name": "p", "version": "1.0.0"}`, "engine": "abc"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	pin := Pin{Package: dir, File: "engine", SHA256: "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"}
	if data, err := pin.Fetch(t.Context()); err != nil || string(data) != "abc" {
		t.Errorf("got %q, %v", data, err)
	}
	pin.File = "package.json"
	if _, err := pin.Fetch(t.Context()); err == nil || !strings.Contains(err.Error(), "not the pinned") {
		t.Errorf("other content: %v", err)
	}
	pin.File = "absent"
	if _, err := pin.Fetch(t.Context()); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("no such file: %v", err)
	}
}
