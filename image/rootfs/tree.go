// Package rootfs lays untrusted tar streams over each other in a folder, and
// packs the result as EROFS. Nothing from a stream is ever run.
//
// Owners are dropped, so modes are evened out: everyone can read everything,
// and can run what anyone could. No setuid bit, device or attribute is kept.
package rootfs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"
)

// Limits bound all that is unpacked into a Tree, whether or not it stays.
type Limits struct {
	Bytes   int64
	Entries int
}

const (
	maxLinks = 40 // Linux's own limit.
	maxPath  = 2048
)

// Tree is a root file system being made. It is not safe for concurrent use.
type Tree struct {
	// root refuses any path that leads outside. Resolve never gives it one.
	root   *os.Root
	limits Limits
	used   Limits
	newest time.Time
	// folders holds the resolved paths known to be folders, to save a call for each component.
	folders map[string]bool
}

// Create makes an empty tree in dir, which must not exist.
func Create(dir string, limits Limits) (*Tree, error) {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	return &Tree{root: root, limits: limits, newest: time.Unix(0, 0), folders: map[string]bool{".": true}}, root.Chmod(".", 0o755)
}

// Close releases the tree and leaves its files.
func (t *Tree) Close() error { return t.root.Close() }

// Resolve follows every link in name as a process whose root is the tree would,
// and returns a relative path with none. What it names need not exist.
func (t *Tree) Resolve(name string) (string, error) {
	at, rest := ".", strings.Split(name, "/")
	for links := 0; len(rest) > 0; {
		next := path.Join(".", path.Join("/", at, rest[0])) // ".." stops at the root.
		if rest = rest[1:]; len(next) > maxPath {
			return "", fmt.Errorf("the path is longer than %d bytes", maxPath)
		}
		if t.folders[next] {
			at = next
			continue
		}
		target, err := t.root.Readlink(next)
		if err != nil { // Absent, or no link. Any other fault comes up again when the path is used.
			at = next
			continue
		}
		if links++; links > maxLinks {
			return "", errors.New("its symbolic links form a loop")
		}
		if path.IsAbs(target) {
			at = "."
		}
		rest = slices.Concat(strings.Split(target, "/"), rest)
	}
	return at, nil
}

// locate is Resolve for all but the last component of a clean name.
func (t *Tree) locate(name string) (string, error) {
	dir, err := t.Resolve(path.Dir(name))
	return path.Join(dir, path.Base(name)), err
}

// Stat describes what name leads to.
func (t *Tree) Stat(name string) (fs.FileInfo, error) {
	at, err := t.Resolve(name)
	if err != nil {
		return nil, err
	}
	return t.root.Lstat(at)
}

// ReadFile returns at most the first 16 MiB of the file that name leads to.
func (t *Tree) ReadFile(name string) ([]byte, error) {
	at, err := t.Resolve(name)
	if err != nil {
		return nil, err
	}
	f, err := t.root.Open(at)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	return io.ReadAll(io.LimitReader(f, 16<<20))
}

// Names lists the folder that name leads to, in no order. What can't be listed is empty.
func (t *Tree) Names(name string) (names []string) {
	if at, err := t.Resolve(name); err == nil && t.folders[at] {
		_ = t.eachChild(at, func(child string) error {
			names = append(names, path.Base(child))
			return nil
		})
	}
	return names
}

// mkdirAll makes the folder at a resolved path, and those above it.
func (t *Tree) mkdirAll(at string) error {
	if t.folders[at] {
		return nil
	}
	if err := t.mkdirAll(path.Dir(at)); err != nil {
		return err
	}
	if err := t.spend(0); err != nil {
		return err
	}
	if err := t.root.Mkdir(at, 0o755); errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%q is not a folder", at)
	} else if err != nil {
		return err
	}
	t.folders[at] = true
	return t.root.Chmod(at, 0o755) // Whatever the umask.
}

// vacate removes what is at a located path, and makes the folders above it.
func (t *Tree) vacate(at string) error {
	if err := t.mkdirAll(path.Dir(at)); err != nil {
		return err
	}
	return t.remove(at)
}

func (t *Tree) remove(at string) error {
	if t.folders[at] {
		if err := t.eachChild(at, t.remove); err != nil {
			return err
		}
		delete(t.folders, at)
	}
	if err := t.root.Remove(at); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (t *Tree) eachChild(at string, visit func(string) error) error {
	dir, err := t.root.Open(at)
	if err != nil {
		return err
	}
	names, err := dir.Readdirnames(0)
	_ = dir.Close()
	for _, name := range names {
		if err == nil {
			err = visit(path.Join(at, name))
		}
	}
	return err
}

func (t *Tree) create(at string, mode fs.FileMode, content io.Reader) error {
	f, err := t.root.OpenFile(at, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	return errors.Join(err, f.Chmod(mode), f.Close())
}

// spend counts one entry of the given size against the limits.
func (t *Tree) spend(size int64) error {
	if size < 0 || size > t.limits.Bytes-t.used.Bytes {
		return fmt.Errorf("the image unpacks to more than %d MiB; use a smaller one", t.limits.Bytes>>20)
	}
	t.used.Bytes += size
	if t.used.Entries++; t.used.Entries > t.limits.Entries {
		return fmt.Errorf("the image has more than %d entries; use a smaller one", t.limits.Entries)
	}
	return nil
}
