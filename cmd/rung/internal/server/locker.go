package server

import (
	"github.com/rung/rung/session/locker"
	"github.com/rung/rung/tenants"
)

func (n *Node) openLocker(registry *tenants.Registry, undo *undo) (*locker.Locker, error) {
	o := n.Settings.Locker()
	o.Dir, o.Log = n.Settings.DataDir.FilesPath(), n.Log
	o.Alive = func(owner string) bool {
		_, ok := registry.Owning(owner)
		return ok
	}
	files, err := locker.Open(o)
	if err == nil {
		undo.add(files.Close)
	}
	return files, err
}
