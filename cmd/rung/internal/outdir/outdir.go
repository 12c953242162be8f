// Package outdir saves the files of an untrusted program into a user's folder.
package outdir

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"unicode"
)

// maxCopies bounds the search for a free name.
const maxCopies = 10_000

// ErrHidden refuses a path with a part that starts with a dot. Shells, git and
// editors obey such files, and a listing doesn't show them.
var ErrHidden = errors.New("it is a hidden file")

// Dir is a folder to save into. Nothing is written outside it, whatever links it holds.
type Dir struct {
	// Path is made when the first file is saved.
	Path string
	// Hidden allows what ErrHidden refuses.
	Hidden bool
	// Overwrite lets any regular file be replaced.
	Overwrite bool
	// Inputs are the files that the program was given to change, which may always be replaced.
	Inputs []fs.FileInfo
}

// Saved says where a file went.
type Saved struct {
	// Name differs from the one asked for if another file had that.
	Name     string
	Replaced bool
}

// Save writes data under a slash-separated name. If another file has that
// name and may not be replaced, a.txt becomes a.1.txt, a.2.txt and so on.
func (d *Dir) Save(name string, data []byte) (Saved, error) {
	if !fs.ValidPath(name) || name == "." || strings.ContainsFunc(name, unicode.IsControl) {
		return Saved{}, errors.New("its name isn't a plain relative path")
	}
	if !d.Hidden && strings.Contains("/"+name, "/.") {
		return Saved{}, ErrHidden
	}
	if err := os.MkdirAll(d.Path, 0o777); err != nil {
		return Saved{}, err
	}
	root, err := os.OpenRoot(d.Path)
	if err != nil {
		return Saved{}, err
	}
	defer func() { _ = root.Close() }()
	if err := root.MkdirAll(path.Dir(name), 0o777); err != nil {
		return Saved{}, err
	}
	if old, err := root.Lstat(name); err == nil && d.replaceable(old) {
		return Saved{Name: name, Replaced: true}, replace(root, name, data, old.Mode().Perm())
	}
	ext := path.Ext(name)
	for n, free := 1, name; n <= maxCopies; n++ {
		err := create(root, free, data, 0o666)
		if errors.Is(err, fs.ErrExist) && holds(root, free, data) {
			err = nil
		}
		if !errors.Is(err, fs.ErrExist) {
			return Saved{Name: free}, err
		}
		free = fmt.Sprintf("%s.%d%s", strings.TrimSuffix(name, ext), n, ext)
	}
	return Saved{}, fmt.Errorf("the folder already has %d copies of it", maxCopies)
}

func (d *Dir) replaceable(old fs.FileInfo) bool {
	isInput := slices.ContainsFunc(d.Inputs, func(input fs.FileInfo) bool {
		// An input that was edited during the run is no longer the one that was sent.
		return os.SameFile(input, old) && input.ModTime().Equal(old.ModTime())
	})
	return old.Mode().IsRegular() && (d.Overwrite || isInput)
}

func holds(root *os.Root, name string, data []byte) bool {
	info, err := root.Lstat(name)
	if err != nil || !info.Mode().IsRegular() || info.Size() != int64(len(data)) {
		return false
	}
	old, err := root.ReadFile(name)
	return err == nil && bytes.Equal(old, data)
}

func create(root *os.Root, name string, data []byte, mode fs.FileMode) error {
	f, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err = errors.Join(err, f.Close()); err != nil {
		_ = root.Remove(name)
	}
	return err
}

// replace swaps in a new file, so that a full disk loses nothing and other hard links keep their content.
func replace(root *os.Root, name string, data []byte, mode fs.FileMode) error {
	tmp := path.Join(path.Dir(name), ".rung-"+rand.Text())
	if err := create(root, tmp, data, mode); err != nil {
		return err
	}
	if err := root.Rename(tmp, name); err != nil {
		return errors.Join(err, root.Remove(tmp))
	}
	return nil
}
