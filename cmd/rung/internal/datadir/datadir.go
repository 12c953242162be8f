// Package datadir is the data folder: what a server keeps between starts, and
// how the CLI finds the server that is using it.
package datadir

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Dir is the path of a data folder.
type Dir string

// StorePath is the embedded store's file.
func (d Dir) StorePath() string { return d.join("rung.db") }

// LedgerPath is the file of usage and the audit trail, on a server without Redis.
func (d Dir) LedgerPath() string { return d.join("ledger.db") }

// StatePath is where the rungs keep what belongs to live sandboxes.
func (d Dir) StatePath() string { return d.join("state") }

// SessionsPath is the folder of the sessions: their records, saved states and files.
func (d Dir) SessionsPath() string { return d.join("sessions") }

// FilesPath is the folder of the files that are kept outside sandboxes.
func (d Dir) FilesPath() string { return d.join("files") }

// SecretsKey is the file of the key that a single node seals secrets with.
func (d Dir) SecretsKey() KeyFile { return KeyFile(d.join("secrets.key")) }

// AdminKey is the file of the generated admin key.
func (d Dir) AdminKey() KeyFile { return KeyFile(d.join("admin.key")) }

// SessionKey is the file of the secret that a single node signs dashboard sessions with.
func (d Dir) SessionKey() KeyFile { return KeyFile(d.join("session.key")) }

// DefaultKey is the file of the default tenant's first key.
func (d Dir) DefaultKey() KeyFile { return KeyFile(d.join("default.key")) }

func (d Dir) join(name string) string { return filepath.Join(string(d), name) }

// KeyFile is the path of a file that holds one key, and that only its owner can read.
type KeyFile string

// Read returns the key.
func (k KeyFile) Read() (string, error) {
	data, err := os.ReadFile(string(k))
	if err != nil {
		return "", err
	}
	key := strings.TrimSpace(string(data))
	if key == "" {
		return "", fmt.Errorf("%s is empty; put a key in it, or delete it", k)
	}
	return key, nil
}

// Write replaces the key. It is on the disk when Write returns.
func (k KeyFile) Write(key string) error {
	f, err := replace(string(k), key, (*os.File).Sync)
	if err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(string(k)))
	if err == nil {
		err = errors.Join(dir.Sync(), dir.Close())
	}
	return errors.Join(err, f.Close())
}

// ReadOrGenerate returns the key, making a random one if there is no file.
func (k KeyFile) ReadOrGenerate(prefix string) (string, error) {
	key, err := k.Read()
	if errors.Is(err, fs.ErrNotExist) {
		key = prefix + strings.ToLower(rand.Text()+rand.Text())
		err = k.Write(key)
	}
	return key, err
}

// replace puts a file of one line, with mode 0600, at path. It gets there
// whole, after prepare has seen it, and is returned open.
func replace(path, line string, prepare func(*os.File) error) (*os.File, error) {
	f, err := os.CreateTemp(filepath.Dir(path), ".new-*")
	if err != nil {
		return nil, err
	}
	if _, err = f.WriteString(line + "\n"); err == nil {
		err = prepare(f)
	}
	if err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close(), os.Remove(f.Name()))
	}
	return f, nil
}
