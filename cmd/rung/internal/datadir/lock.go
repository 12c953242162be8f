package datadir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	lockFile = "lock"
	urlFile  = "url"
)

// ErrNoServer means that no live server has published a URL in the folder.
var ErrNoServer = errors.New("no server is running")

// Lock makes the folder if need be, and claims it for this process alone.
func (d Dir) Lock() (unlock func(), err error) {
	var f *os.File
	if err = os.MkdirAll(string(d), 0o700); err == nil {
		f, err = os.OpenFile(d.join(lockFile), os.O_CREATE|os.O_RDWR, 0o600)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; set RUNG_DATA_DIR to a folder that this user can write", err)
	}
	if err := lock(f); err != nil {
		_ = f.Close()
		if !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EACCES) {
			return nil, fmt.Errorf("locking %s: %w; set RUNG_DATA_DIR to a folder on a local disk", f.Name(), err)
		}
		other := "another server"
		if url, err := d.URL(); err == nil {
			other = "the server at " + url
		}
		return nil, fmt.Errorf("%s is using the data folder %s; stop it, or give this one its own RUNG_DATA_DIR", other, d)
	}
	return func() { _ = f.Close() }, nil
}

// Publish tells the CLI where this process listens, until withdraw is called or the process dies.
func (d Dir) Publish(url string) (withdraw func(), err error) {
	f, err := replace(d.join(urlFile), url, lock)
	if err != nil {
		return nil, err
	}
	return func() {
		_ = os.Remove(d.join(urlFile))
		_ = f.Close()
	}, nil
}

// URL is that of the folder's live server. One that a killed server left is
// never returned: its port may now be a stranger's, who would be sent the keys.
func (d Dir) URL() (string, error) {
	f, err := os.Open(d.join(urlFile))
	if errors.Is(err, fs.ErrNotExist) {
		return "", ErrNoServer
	}
	if err != nil {
		return "", err
	}
	defer func() { _ = f.Close() }()
	holder := unix.Flock_t{Type: unix.F_RDLCK}
	if err := unix.FcntlFlock(f.Fd(), testLock, &holder); err != nil {
		return "", fmt.Errorf("testing the lock of %s: %w", f.Name(), err)
	}
	if holder.Type == unix.F_UNLCK {
		return "", ErrNoServer
	}
	url, err := io.ReadAll(f)
	return strings.TrimSpace(string(url)), err
}
