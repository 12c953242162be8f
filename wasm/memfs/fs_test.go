package memfs

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"syscall"
	"testing"
)

func write(fs *FS, path string, data []byte) error {
	node, err := fs.Open(fs.Workspace, path, os.O_CREATE|os.O_WRONLY|os.O_TRUNC)
	if err != nil {
		return err
	}
	defer node.Close()
	_, err = node.WriteAt(data, 0)
	return err
}

func TestOnlyTheAliasIsALink(t *testing.T) {
	fs := New(1 << 20)
	for path, want := range map[string]string{
		"/mnt/data": "/workspace", "/mnt/data/": "", "/mnt/data/.": "", "/mnt/data/..": "", "/workspace": "", "/": "", "/tmp/none": "",
	} {
		if got, ok := fs.Link(fs.Root, path); got != want || ok != (want != "") {
			t.Errorf("%s points to %q, %v; want %q", path, got, ok, want)
		}
	}
}

func TestItFailsJustWhereLinuxDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	paths := []string{"a", "b", "c", "a/a", "a/b", "b/a", "a/a/a", "a/../b", "./c"}
	fs, dir := New(1<<20), t.TempDir()+"/"
	for step := range 5000 {
		path, other := paths[random.IntN(len(paths))], paths[random.IntN(len(paths))]
		var got, want error
		op := random.IntN(6)
		switch op {
		case 0:
			got, want = write(fs, path, fmt.Append(nil, step)), os.WriteFile(dir+path, fmt.Append(nil, step), 0o600)
		case 1:
			got, want = fs.Mkdir(fs.Workspace, path), syscall.Mkdir(dir+path, 0o700)
		case 2:
			got, want = fs.Remove(fs.Workspace, path, false), syscall.Unlink(dir+path)
		case 3:
			got, want = fs.Remove(fs.Workspace, path, true), syscall.Rmdir(dir+path)
		case 4:
			got, want = fs.Rename(fs.Workspace, path, fs.Workspace, other), syscall.Rename(dir+path, dir+other)
			if got != nil && want != nil {
				continue // Where a rename is wrong twice over, file systems differ in which they name.
			}
		case 5:
			var node *Node
			var data []byte
			if node, got = fs.Lookup(fs.Workspace, path); got == nil {
				_, got = node.ReadAt(nil, 0)
			}
			if data, want = os.ReadFile(dir + path); want == nil && got == nil && string(data) != string(node.Bytes()) {
				t.Fatalf("step %d: %s holds %q, not %q", step, path, node.Bytes(), data)
			}
		}
		if !errors.Is(want, got) {
			t.Fatalf("step %d, operation %d on %s and %s: got %v, want %v", step, op, path, other, got, want)
		}
	}
}

func TestTheCapCountsARemovedFileUntilItIsClosed(t *testing.T) {
	fs, data := New(1500), make([]byte, 900)
	if err := write(fs, "a", data); err != nil {
		t.Fatal(err)
	}
	open, _ := fs.Open(fs.Workspace, "a", os.O_RDONLY)
	if err := errors.Join(fs.Remove(fs.Workspace, "a", false), write(fs, "b", data)); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("while it is open: %v", err)
	}
	open.Close()
	if err := write(fs, "b", data); err != nil {
		t.Errorf("once it is closed: %v", err)
	}
}
