package qemu

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/rung/rung/microvm/vmm"
	"github.com/rung/rung/tiers/tiertest"
)

func write(t *testing.T, path string, data []byte) {
	t.Helper()
	if err := errors.Join(os.WriteFile(path+".new", data, 0o644), os.Chmod(path+".new", 0o644), os.Rename(path+".new", path)); err != nil {
		t.Fatal(err)
	}
}

func TestClonesShareMemoryThatNoneCanChange(t *testing.T) {
	ms, path := memories{loaded: map[string]*memory{}}, filepath.Join(t.TempDir(), "memory")
	hold := func(want string) *os.File {
		file, release, err := ms.hold(path)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(release)
		if got, _ := os.ReadFile(inherited(int(file.Fd()))); string(got) != want {
			t.Errorf("got %q, want %q", got, want)
		}
		return file
	}
	write(t, path, []byte("first"))
	file := hold("first")
	if hold("first") != file {
		t.Error("two clones got two copies")
	}
	if _, err := file.WriteAt([]byte("x"), 0); !errors.Is(err, syscall.EPERM) {
		t.Errorf("writing gave %v", err)
	}
	write(t, path, []byte("second"))
	hold("second")
}

func TestADamagedSnapshotFailsInQEMUsWords(t *testing.T) {
	driver, err := Find(t.Context(), true)
	if err != nil {
		tiertest.Missing(t, err)
	}
	dir := t.TempDir()
	config := vmm.Config{Disk: filepath.Join(dir, "disk"), MemoryMB: 16, CPUs: 1}
	write(t, config.Disk, make([]byte, 4096))
	write(t, filepath.Join(dir, vmm.MemoryFile), make([]byte, 16<<20))
	write(t, filepath.Join(dir, vmm.StateFile), []byte("not a machine's state"))
	if _, err := driver.Restore(t.Context(), config, dir); err == nil || !strings.Contains(err.Error(), "Not a migration stream") {
		t.Errorf("got %v", err)
	}
}
