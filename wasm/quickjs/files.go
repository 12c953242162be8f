package quickjs

import (
	"errors"
	"os"
	"syscall"

	"github.com/rung/rung/wasm/errno"
	"github.com/rung/rung/wasm/memfs"
)

// operation acts on the path that is its first argument. With no result it gives undefined.
type operation func(v *vm, fs *memfs.FS, path string, a arguments) (handle, error)

// onFiles makes a function that returns a negative errno where the operation fails.
func onFiles(do operation) func(*vm, arguments) handle {
	return func(v *vm, a arguments) handle {
		result, err := do(v, v.in.System.FS, v.text(a[0]), a)
		number, isErrno := errors.AsType[syscall.Errno](err)
		switch {
		case isErrno:
			return v.newNumber(-float64(errno.Linux(number)))
		case err != nil:
			panic(err)
		case result == 0:
			return v.undefined()
		}
		return result
	}
}

func readFile(v *vm, fs *memfs.FS, path string, _ arguments) (handle, error) {
	node, err := fs.Lookup(fs.Workspace, path)
	switch {
	case err != nil:
		return 0, err
	case node.IsDir():
		return 0, syscall.EISDIR
	}
	return v.newBytes(node.Bytes()), nil
}

var writeFlags = map[string]int{"w": os.O_TRUNC, "wx": os.O_EXCL, "a": os.O_APPEND}

func writeFile(v *vm, fs *memfs.FS, path string, a arguments) (handle, error) {
	node, err := fs.Open(fs.Workspace, path, os.O_WRONLY|os.O_CREATE|writeFlags[v.text(a[2])])
	if err != nil {
		return 0, err
	}
	defer node.Close()
	v.view(a[1], func(p []byte) { _, err = node.WriteAt(p, int64(len(node.Bytes()))) })
	return 0, err
}

func stat(v *vm, fs *memfs.FS, path string, _ arguments) (handle, error) {
	node, err := fs.Lookup(fs.Workspace, path)
	if err != nil {
		return 0, err
	}
	kind := "file"
	if node.IsDir() {
		kind = "folder"
	} else if node.IsDevice() {
		kind = "device"
	}
	return v.newJSON(map[string]any{"kind": kind, "size": len(node.Bytes()), "mtimeMs": node.Modified.UnixMilli()}), nil
}

func listFolder(v *vm, fs *memfs.FS, path string, _ arguments) (handle, error) {
	node, err := fs.Lookup(fs.Workspace, path)
	if err != nil {
		return 0, err
	}
	names, err := node.List()
	if err != nil {
		return 0, err
	}
	return v.newJSON(append([]string{}, names...)), nil
}

func mkdir(_ *vm, fs *memfs.FS, path string, _ arguments) (handle, error) {
	return 0, fs.Mkdir(fs.Workspace, path)
}

func remove(isDir bool) operation {
	return func(_ *vm, fs *memfs.FS, path string, _ arguments) (handle, error) {
		return 0, fs.Remove(fs.Workspace, path, isDir)
	}
}

func rename(v *vm, fs *memfs.FS, path string, a arguments) (handle, error) {
	return 0, fs.Rename(fs.Workspace, path, fs.Workspace, v.text(a[1]))
}
