// Package memfs is the file system of one Wasm run: a capped tree in memory,
// laid out as a Linux sandbox's is. Its errors are Linux's errno values.
package memfs

import (
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/rung/rung/tiers"
)

const (
	// maxNodes bounds the files and folders of a run, which take the host's memory even when empty.
	maxNodes = 200_000
	// nodeBytes is about what each takes.
	nodeBytes = 256
)

// FS is the tree.
type FS struct {
	Root, Workspace *Node
	// Foreign, if set, is told of each path that only a Linux sandbox could answer for.
	Foreign func(path string)

	nodes         int
	written       int64
	inodes, links uint64
}

// linuxFolders are those in an image's root. Any other name there is absent on every rung.
var linuxFolders = strings.Fields(".rung bin boot dev etc home lib lib64 media mnt opt proc root run sbin srv sys usr var")

// New makes a tree whose workspace, /tmp and home each hold capacity bytes.
func New(capacity int64) *FS {
	fs := &FS{}
	fs.Root = &Node{fs: fs, children: map[string]*Node{}, partial: true}
	fs.Root.parent = fs.Root
	place := func(at string) *Node { return fs.mount(at, &Node{children: map[string]*Node{}, free: new(capacity)}) }
	fs.Workspace = place(tiers.Workspace)
	place("/tmp")
	place(tiers.Home)
	fs.mount(tiers.WorkspaceAlias, fs.Workspace)
	fs.Attach("/dev/null", nil, func([]byte) {})
	fs.mount("/dev/urandom", &Node{device: func([]byte) {}, random: true})
	return fs
}

// Attach adds a device, which reads as content and hands each write to written.
func (fs *FS) Attach(at string, content []byte, written func([]byte)) {
	fs.mount(at, &Node{data: content, device: written})
}

// mount puts node at an absolute path, under folders that only Linux has in full.
func (fs *FS) mount(at string, node *Node) *Node {
	dir, name := fs.Root, at[1:]
	for strings.Contains(name, "/") {
		var folder string
		folder, name, _ = strings.Cut(name, "/")
		if dir.children[folder] == nil {
			dir.link(folder, &Node{children: map[string]*Node{}, partial: true})
		}
		dir = dir.children[folder]
	}
	if node.parent != nil {
		dir.children[name] = node
		return node
	}
	return dir.link(name, node)
}

// Lookup finds what a path names, starting at from unless it is absolute.
func (fs *FS) Lookup(from *Node, path string) (*Node, error) {
	_, _, node, err := fs.walk(from, path)
	if err == nil && node == nil {
		return nil, syscall.ENOENT
	}
	return node, err
}

// Link returns where a path points if it names a symbolic link, of which the workspace's alias is the only one.
func (fs *FS) Link(from *Node, path string) (target string, ok bool) {
	dir, name, node, _ := fs.walk(from, path)
	if node == nil || node.parent == dir || dir.children[name] != node || strings.HasSuffix(path, "/") {
		return "", false
	}
	return node.Path(), true
}

// walk returns the folder that holds a path's last name, that name, and its node if there is one.
func (fs *FS) walk(from *Node, whole string) (dir *Node, name string, node *Node, err error) {
	switch {
	case whole == "":
		return nil, "", nil, syscall.ENOENT
	case len(whole) >= tiers.MaxPathBytes:
		return nil, "", nil, syscall.ENAMETOOLONG
	case whole[0] == '/':
		from = fs.Root
	}
	dir, name, node = from, ".", from
	for part := range strings.SplitSeq(whole, "/") {
		switch {
		case part == "" && (node == nil || node.IsDir()):
			continue
		case node == nil:
			return nil, "", nil, syscall.ENOENT
		case !node.IsDir():
			return nil, "", nil, syscall.ENOTDIR
		case len(part) > 255:
			return nil, "", nil, syscall.ENAMETOOLONG
		}
		dir, name = node, part
		switch part {
		case ".":
		case "..":
			node = dir.parent
		default:
			node = dir.find(part)
		}
		if node == nil && dir.partial && (dir != fs.Root || slices.Contains(linuxFolders, part)) {
			fs.foreign(from, whole)
		}
	}
	return dir, name, node, nil
}

func (fs *FS) foreign(from *Node, rest string) {
	if fs.Foreign != nil {
		fs.Foreign(path.Join(from.Path(), rest))
	}
}

// Written counts all that was ever stored, whatever has been removed since.
func (fs *FS) Written() int64 { return fs.written }
