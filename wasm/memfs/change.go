package memfs

import (
	"os"
	"strings"
	"syscall"
)

// Open finds or creates a node by the os.O_* flags and syscall.O_DIRECTORY. The caller closes it.
func (fs *FS) Open(from *Node, path string, flags int) (*Node, error) {
	dir, name, node, err := fs.walk(from, path)
	writes := flags&(os.O_WRONLY|os.O_RDWR|os.O_TRUNC) != 0
	switch {
	case err != nil:
	case node == nil && flags&os.O_CREATE == 0:
		err = syscall.ENOENT
	case node == nil && strings.HasSuffix(path, "/"):
		err = syscall.EISDIR
	case node == nil:
		node, err = fs.create(dir, name, &Node{})
	case flags&os.O_CREATE != 0 && flags&os.O_EXCL != 0:
		err = syscall.EEXIST
	case flags&syscall.O_DIRECTORY != 0 && !node.IsDir():
		err = syscall.ENOTDIR
	case writes && node.IsDir():
		err = syscall.EISDIR
	case writes && node.readOnly:
		err = syscall.EACCES
	case flags&os.O_TRUNC != 0:
		err = node.Truncate(0)
	}
	if err != nil {
		return nil, err
	}
	node.handles++
	return node, nil
}

// Mkdir makes one folder.
func (fs *FS) Mkdir(from *Node, path string) error {
	dir, name, node, err := fs.walk(from, path)
	if err != nil {
		return err
	}
	if node != nil {
		return syscall.EEXIST
	}
	_, err = fs.create(dir, name, &Node{children: map[string]*Node{}})
	return err
}

func (fs *FS) create(dir *Node, name string, node *Node) (*Node, error) {
	if err := dir.acceptsEntries(); err != nil {
		return nil, err
	}
	if fs.nodes == maxNodes {
		return nil, syscall.ENOSPC
	}
	fs.nodes++
	fs.written += nodeBytes
	node.free = dir.free
	return dir.link(name, node), nil
}

func (n *Node) acceptsEntries() error {
	switch {
	case n.fixed():
		return syscall.EROFS
	case n.removed:
		return syscall.ENOENT
	}
	return nil
}

// Remove removes a file, or with isDir an empty folder.
func (fs *FS) Remove(from *Node, path string, isDir bool) error {
	dir, name, node, err := fs.walk(from, path)
	if err == nil {
		err = removable(dir, name, node, isDir)
	}
	if err == nil {
		node.remove()
	}
	return err
}

// Rename moves a node, over any of its kind that is there.
func (fs *FS) Rename(from *Node, path string, to *Node, newPath string) error {
	dir, name, node, err := fs.walk(from, path)
	if err != nil {
		return err
	}
	newDir, newName, target, err := fs.walk(to, newPath)
	if err != nil {
		return err
	}
	if err := movable(dir, name, node); err != nil || node == target {
		return err
	}
	if err := newDir.acceptsEntries(); err != nil {
		return err
	}
	for above := newDir; above != fs.Root; above = above.parent {
		if above == node {
			return syscall.EINVAL
		}
	}
	if dir.free != newDir.free {
		return syscall.EXDEV
	}
	if target != nil {
		if err := removable(newDir, newName, target, node.IsDir()); err != nil {
			return err
		}
		target.remove()
	}
	delete(dir.children, name)
	newDir.link(newName, node)
	return nil
}

func movable(dir *Node, name string, node *Node) error {
	switch {
	case node == nil:
		return syscall.ENOENT
	case name == "." || name == "..":
		return syscall.EINVAL
	case dir.fixed():
		return syscall.EROFS
	case node.readOnly:
		return syscall.EPERM
	}
	return nil
}

func removable(dir *Node, name string, node *Node, isDir bool) error {
	switch err := movable(dir, name, node); {
	case err != nil:
		return err
	case isDir && !node.IsDir():
		return syscall.ENOTDIR
	case !isDir && node.IsDir():
		return syscall.EISDIR
	case len(node.children) > 0:
		return syscall.ENOTEMPTY
	}
	return nil
}

func (n *Node) remove() {
	delete(n.parent.children, n.name)
	n.removed = true
	n.freeIfUnused()
}
