package cachedir

import (
	"context"
	"os"
	"path/filepath"
	"syscall"
)

// BundlePath is where a release keeps its copy of the entry dir, below the
// folder that also holds bin/rung. Only entries that suit every CPU are bundled.
func BundlePath(dir string) string {
	return filepath.Join("lib", "rung", filepath.Base(filepath.Dir(dir)), filepath.Base(dir))
}

// Find returns a whole copy of the entry dir: the one that came with this
// program, or else dir itself. The error is Verify's, of dir.
func Find(dir string) (string, error) {
	program, _ := os.Executable()
	return find(program, dir)
}

// Obtain is Ensure for an entry that may have come with this program. It
// returns where the entry is, which may be read-only.
func Obtain(ctx context.Context, dir string, build func(tmp string) error) (string, error) {
	if found, err := Find(dir); err == nil {
		return found, nil
	}
	return dir, Ensure(ctx, dir, build)
}

func find(program, dir string) (string, error) {
	if program, err := filepath.EvalSymlinks(program); err == nil && filepath.IsAbs(program) {
		prefix := filepath.Dir(filepath.Dir(program))
		// Anyone could make /tmp/lib, beside a program in /tmp/bin.
		lib, bundled := owner(filepath.Join(prefix, "lib")), filepath.Join(prefix, BundlePath(dir))
		if (lib == 0 || lib == owner(program)) && Verify(bundled) == nil {
			return bundled, nil
		}
	}
	return dir, Verify(dir)
}

func owner(path string) int64 {
	var stat syscall.Stat_t
	if syscall.Lstat(path, &stat) != nil {
		return -1
	}
	return int64(stat.Uid)
}
