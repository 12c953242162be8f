package agent

import (
	"errors"
	"hash/maphash"
	"io/fs"
	"os"
	"path"
	"sync/atomic"
	"syscall"

	"github.com/rung/rung/api"
	"github.com/rung/rung/guest/protocol"
)

// workspace is the program's working directory. The agent reaches it only
// through an os.Root, so that no link of the program's leads it outside.
type workspace struct {
	root *os.Root
	mb   int64
	used bool
	// known holds the files as the host last saw them.
	known map[string]fingerprint

	// kept is set in a session, which uses it in place of root and known.
	kept atomic.Pointer[keptSpace]
	// forgotten is true if something has changed that no harvest will find.
	forgotten atomic.Bool
}

// fingerprint tells whether a file has changed. Times are too coarse for that.
type fingerprint struct {
	size int64
	hash uint64
}

var hashSeed = maphash.MakeSeed()

// upload is a file on its way in.
type upload struct {
	workspace *workspace
	path      string
	file      *os.File
	size      int64
	hash      maphash.Hash
}

// create makes a file and its folders. A read-only file is root's, and so is
// each folder above it, with the sticky bit: the program can add to those
// folders, but can't remove or rename what isn't its own.
func (w *workspace) create(f protocol.File) (*upload, error) {
	u := &upload{workspace: w, path: f.Path}
	u.hash.SetSeed(hashSeed)
	if err := w.makeFolder(path.Dir(f.Path), f.ReadOnly); err != nil {
		return nil, u.explain(err)
	}
	mode := fs.FileMode(0o644)
	if f.ReadOnly {
		mode = 0o444
	}
	const flags = os.O_WRONLY | os.O_CREATE | os.O_EXCL
	var err error
	if u.file, err = w.root.OpenFile(f.Path, flags, mode); errors.Is(err, fs.ErrExist) && w.root.Remove(f.Path) == nil {
		u.file, err = w.root.OpenFile(f.Path, flags, mode)
	}
	if err == nil && !f.ReadOnly {
		err = u.file.Chown(sandboxID, sandboxID)
	}
	if err != nil {
		u.file.Close()
		return nil, u.explain(err)
	}
	return u, nil
}

func (w *workspace) makeFolder(dir string, guarded bool) error {
	if dir != "." && dir != "/" {
		if err := w.makeFolder(path.Dir(dir), guarded); err != nil {
			return err
		}
		err := w.root.Mkdir(dir, 0o755)
		if err == nil {
			err = w.root.Lchown(dir, sandboxID, sandboxID)
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	if !guarded {
		return nil
	}
	folder, err := w.root.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer folder.Close()
	return guard(int(folder.Fd()))
}

func (u *upload) write(p []byte, last bool) error {
	_, err := u.file.Write(p)
	_, _ = u.hash.Write(p)
	u.size += int64(len(p))
	if err != nil || last {
		u.file.Close()
		u.workspace.known[u.path] = fingerprint{u.size, u.hash.Sum64()}
	}
	return u.explain(err)
}

// explain blames the request, as the workspace holds nothing but what requests put there.
func (u *upload) explain(err error) error {
	if errors.Is(err, syscall.ENOSPC) {
		return api.Errorf(api.CodeInvalidRequest, "files don't fit in a workspace of %d MiB: raise limits.workspace_mb", u.workspace.mb)
	} else if err != nil {
		return api.Errorf(api.CodeInvalidRequest, "files: %q can't be created: %v", u.path, err)
	}
	return nil
}
