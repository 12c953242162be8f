package rootfs

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
)

// The names with which an OCI layer deletes from those below it.
const (
	whiteout = ".wh."
	opaque   = ".wh..wh..opq"
)

// Apply lays one tar stream over the tree. It reads r to its end, so that a
// reader that checks a digest there gets to.
func (t *Tree) Apply(ctx context.Context, r io.Reader) error {
	// Headers and padding count too, with room to spare beside the files' own limit.
	rest := &io.LimitedReader{R: contextReader{ctx, r}, N: t.limits.Bytes - t.used.Bytes + int64(t.limits.Entries)*2048}
	l := layer{Tree: t, archive: tar.NewReader(rest), own: map[string]bool{}}
	for {
		header, err := l.archive.Next()
		if errors.Is(err, io.EOF) {
			if _, err = io.Copy(io.Discard, rest); err == nil && rest.N > 0 {
				return nil
			}
		}
		if rest.N <= 0 {
			return t.spend(t.limits.Bytes + 1)
		}
		if err != nil {
			return err
		}
		if err := l.add(header); err != nil {
			return fmt.Errorf("entry %.200q: %w", header.Name, err)
		}
	}
}

type layer struct {
	*Tree
	archive *tar.Reader
	// own holds what this layer wrote and the folders above, which its whiteouts spare.
	own map[string]bool
}

func (l layer) add(h *tar.Header) error {
	if err := l.spend(h.Size); err != nil {
		return err
	}
	name, err := entryName(h.Name)
	if err != nil || name == "." || h.Typeflag == tar.TypeXGlobalHeader {
		return err
	}
	at, err := l.locate(name)
	if err != nil {
		return err
	}
	if hidden, ok := strings.CutPrefix(path.Base(at), whiteout); ok {
		dir := path.Dir(at)
		switch {
		case hidden == "" || hidden == "." || hidden == "..":
			return errors.New("the whiteout names no file")
		case !l.folders[dir]:
			return nil
		case path.Base(at) == opaque:
			return l.eachChild(dir, l.hide)
		}
		return l.hide(path.Join(dir, hidden))
	}
	for p := at; p != "." && !l.own[p]; p = path.Dir(p) {
		l.own[p] = true
	}
	if h.ModTime.After(l.newest) {
		l.newest = h.ModTime
	}
	if h.Typeflag == tar.TypeDir && l.folders[at] {
		return nil
	}
	if err := l.vacate(at); err != nil {
		return err
	}
	return l.write(at, h)
}

func (l layer) write(at string, h *tar.Header) error {
	switch h.Typeflag {
	case tar.TypeDir:
		l.used.Entries-- // mkdirAll counts it.
		return l.mkdirAll(at)
	case tar.TypeSymlink:
		return l.root.Symlink(h.Linkname, at)
	case tar.TypeLink:
		target, err := entryName(h.Linkname)
		if err == nil {
			target, err = l.locate(target)
		}
		if err != nil {
			return fmt.Errorf("hard link to %.200q: %w", h.Linkname, err)
		}
		if l.root.Link(target, at) != nil {
			return fmt.Errorf("can't make a hard link to %.200q, which must be a file in the image", h.Linkname)
		}
		return nil
	case tar.TypeReg, tar.TypeGNUSparse, tar.TypeCont:
		mode := fs.FileMode(0o644)
		if h.Mode&0o111 != 0 {
			mode = 0o755
		}
		if err := l.create(at, mode, l.archive); err != nil {
			return err
		}
		// A .pyc is valid only while its source keeps its time.
		return l.root.Chtimes(at, h.ModTime, h.ModTime)
	}
	return nil // A device or a pipe.
}

// hide removes what the layers below left at or under a path.
func (l layer) hide(at string) error {
	switch {
	case !l.own[at]:
		return l.remove(at)
	case l.folders[at]:
		return l.eachChild(at, l.hide)
	}
	return nil
}

func entryName(name string) (string, error) {
	switch name = path.Clean(strings.TrimLeft(name, "/")); {
	case name == ".." || strings.HasPrefix(name, "../"):
		return "", errors.New("the path leads outside the image")
	case len(name) > maxPath:
		return "", fmt.Errorf("the path is longer than %d bytes", maxPath)
	}
	return name, nil
}

type contextReader struct {
	ctx context.Context
	r   io.Reader
}

func (c contextReader) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.r.Read(p)
}
