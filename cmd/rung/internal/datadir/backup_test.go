package datadir

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestABackupIsReplacedOnlyByAWholeOne(t *testing.T) {
	d := Dir(filepath.Join(t.TempDir(), "[data]"))
	if err := errors.Join(os.MkdirAll(d.join("images"), 0o700), os.WriteFile(d.join("images/gcc.json"), nil, 0o600), d.SecretsKey().Write("k")); err != nil {
		t.Fatal(err)
	}
	writing := func(text string, fault error) func(io.Writer) error {
		return func(w io.Writer) error {
			_, err := io.WriteString(w, text)
			return errors.Join(err, fault)
		}
	}
	for _, c := range []struct {
		text, kept string
		fault      error
	}{{"first", "first", nil}, {"broken", "first", syscall.ENOSPC}, {"second", "second", nil}} {
		_, err := d.Backup(writing(c.text, nil), writing(c.text, c.fault))
		backup := Dir(d.join("backup"))
		kept, _ := os.ReadFile(backup.StorePath())
		entries, _ := os.ReadDir(string(d))
		key, _ := backup.SecretsKey().Read()
		_, noImage := os.Stat(backup.join("images/gcc.json"))
		if !errors.Is(err, c.fault) || string(kept) != c.kept || len(entries) != 3 || key != "k" || noImage != nil {
			t.Errorf("%s gave %v, and left %q, %v, the key %q and %v", c.text, err, kept, entries, key, noImage)
		}
	}
}
