package memfs

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/rung/rung/tiers"
)

// Place copies a request's files into the workspace.
func (fs *FS) Place(files []tiers.File) error {
	for _, f := range files {
		if err := fs.place(f); err != nil {
			return fmt.Errorf("%q: %w", f.Path, err)
		}
	}
	return nil
}

func (fs *FS) place(f tiers.File) error {
	for i := range len(f.Path) {
		if f.Path[i] == '/' {
			if err := fs.Mkdir(fs.Workspace, f.Path[:i]); err != nil && !os.IsExist(err) {
				return err
			}
		}
	}
	node, err := fs.Open(fs.Workspace, f.Path, os.O_CREATE|os.O_EXCL|os.O_WRONLY)
	if err != nil {
		return err
	}
	defer node.Close()
	if _, err := node.WriteAt(f.Data, 0); err != nil {
		return err
	}
	for above := node; f.ReadOnly && above != fs.Workspace; above = above.parent {
		above.readOnly = true
	}
	return nil
}

// Harvest gathers the workspace's files that differ from those that were placed.
func (fs *FS) Harvest(placed []tiers.File, h *tiers.Harvest) {
	if len(fs.Workspace.children) == 0 {
		return
	}
	before := make(map[string][]byte, len(placed))
	for _, f := range placed {
		before[f.Path] = f.Data
	}
	var visit func(dir *Node, prefix string)
	visit = func(dir *Node, prefix string) {
		for _, name := range slices.Sorted(maps.Keys(dir.children)) {
			node, path := dir.children[name], prefix+name
			old, known := before[path]
			switch {
			case node.IsDir() && len(path) < tiers.MaxPathBytes:
				visit(node, path+"/")
			case node.IsDir():
				h.Skip(path, "its path is too long")
			case known && bytes.Equal(old, node.data):
			case h.Admit(path, int64(len(node.data))):
				h.Add(path, node.data)
			}
		}
	}
	visit(fs.Workspace, "")
}
