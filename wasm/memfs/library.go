package memfs

import (
	"archive/zip"
	"bytes"
	"fmt"
	"strings"
	"time"
)

// libraryTime is when all of a library was modified. Python's importer keeps
// its listing of a folder, from before the snapshot, while that stays the same.
var libraryTime = time.Unix(1_700_000_000, 0)

// Library is a read-only file or folder that runs share. A run gets a Node
// for one only when it looks, so that a library costs the others nothing.
type Library struct {
	children map[string]*Library
	// whole marks a folder that lacks nothing which a program would look for in Linux's.
	whole   bool
	file    *zip.File
	archive []byte
}

// ReadLibrary indexes an uncompressed zip archive, which must never change.
// A folder with an entry of its own, before those within it, is whole.
func ReadLibrary(archive []byte) (*Library, error) {
	index, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return nil, err
	}
	root := &Library{children: map[string]*Library{}}
	for _, file := range index.File {
		if file.Method != zip.Store {
			return nil, fmt.Errorf("%s is compressed", file.Name)
		}
		dir, name := root, file.Name
		for strings.Contains(name, "/") {
			var folder string
			folder, name, _ = strings.Cut(name, "/")
			if dir.children[folder] == nil {
				dir.children[folder] = &Library{children: map[string]*Library{}, whole: dir.whole}
			}
			dir = dir.children[folder]
		}
		if name == "" {
			dir.whole = true
		} else {
			dir.children[name] = &Library{file: file, archive: archive}
		}
	}
	return root, nil
}

// Include lays a library, if there is one, under the root.
func (fs *FS) Include(library *Library) { fs.Root.library = library }

// find returns a folder's entry, or nil.
func (n *Node) find(name string) *Node {
	child := n.children[name]
	if child != nil || n.library == nil || n.library.children[name] == nil {
		return child
	}
	entry := n.library.children[name]
	child = &Node{library: entry, readOnly: true}
	if entry.file == nil {
		child.children, child.partial = map[string]*Node{}, !entry.whole
	} else if start, err := entry.file.DataOffset(); err == nil {
		child.data = entry.archive[start:][:entry.file.UncompressedSize64]
	} else {
		return nil
	}
	modified := n.Modified
	n.link(name, child)
	n.Modified, child.Modified = modified, libraryTime
	return child
}

// findAll gives a folder all of its library's entries.
func (n *Node) findAll() {
	if n.library != nil {
		for name := range n.library.children {
			n.find(name)
		}
	}
}

// fixed reports whether nothing can be added to a folder, or taken from it.
func (n *Node) fixed() bool { return n.partial || n.library != nil }
