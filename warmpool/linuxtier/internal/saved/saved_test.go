package saved

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rung/rung/tiers"
)

func TestOnlyTheSameStateInTheSamePlaceIsTaken(t *testing.T) {
	dir, here := t.TempDir(), Origin{"backend", "agent", "image", "host"}
	write := func(name, content string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	stale := func(err error, reason string) {
		t.Helper()
		if !errors.Is(err, tiers.ErrStale) || !strings.Contains(err.Error(), reason) {
			t.Errorf("got %v, without %q", err, reason)
		}
	}
	write("state", "whole")
	if err := Seal(dir, Record{Origin: here, LayerBytes: 7}); err != nil {
		t.Fatal(err)
	}
	r, err := Read(dir)
	if err != nil || r.Suits(here) != nil || r.LayerBytes != 7 || r.Bytes() != 5 {
		t.Fatalf("got %+v, %v", r, err)
	}
	stale(r.Suits(Origin{"other", "agent", "image", "host"}), "software")
	stale(r.Suits(Origin{"backend", "other", "image", "host"}), "version of Rung")
	stale(r.Suits(Origin{"backend", "agent", "other", "host"}), "image")
	stale(r.Suits(Origin{"backend", "agent", "image", "other"}), "kernel")

	write("state", "whale")
	_, err = Read(dir)
	stale(err, "damaged")
	write(recordFile, `{"format": 2, "files": []}`)
	_, err = Read(dir)
	stale(err, "version of Rung")

	// A record that can't be read just now may be sound.
	if err := errors.Join(os.Remove(filepath.Join(dir, recordFile)), os.Mkdir(filepath.Join(dir, recordFile), 0o700)); err != nil {
		t.Fatal(err)
	}
	if _, err := Read(dir); err == nil || errors.Is(err, tiers.ErrStale) {
		t.Errorf("got %v", err)
	}
}
