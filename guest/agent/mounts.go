package agent

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/rung/rung/api"
	"github.com/rung/rung/guest/protocol"
	"github.com/rung/rung/tiers"
)

func mountWorkspace() (*workspace, error) {
	if err := mountTmpfs("/run", "mode=0755", 64); err != nil {
		return nil, err
	}
	if err := os.MkdirAll("/dev/shm", 0o755); err != nil {
		return nil, err
	}
	w := &workspace{known: map[string]fingerprint{}}
	// Most requests take the default, and then need no mounts of their own.
	return w, w.mount(api.DefaultLimits().WorkspaceMB)
}

// resize gives the writable places their size, before the first execution.
// gVisor can't resize a tmpfs, so new ones cover the old, which hold nothing of a tenant's.
func (w *workspace) resize(mb int64) error {
	if !w.used && mb != w.mb {
		if err := w.mount(mb); err != nil {
			return err
		}
	}
	w.used = true
	return nil
}

func (w *workspace) mount(mb int64) (err error) {
	owned := fmt.Sprintf("mode=0755,uid=%d,gid=%d", sandboxID, sandboxID)
	for _, m := range [][2]string{{tiers.Workspace, owned}, {tiers.Home, owned}, {"/tmp", "mode=1777"}, {"/dev/shm", "mode=1777"}} {
		if err := mountTmpfs(m[0], m[1], mb); err != nil {
			return err
		}
	}
	if _, err := os.Readlink(tiers.WorkspaceAlias); err != nil {
		if err := unix.Mount(tiers.Workspace, tiers.WorkspaceAlias, "", unix.MS_BIND, ""); err != nil {
			return fmt.Errorf("mounting %s: %w", tiers.WorkspaceAlias, err)
		}
	}
	if w.root != nil {
		w.root.Close()
	}
	w.mb = mb
	w.root, err = os.OpenRoot(tiers.Workspace)
	return err
}

// keep mounts a session's writable places, once.
func (w *workspace) keep(limits api.Limits, ownKernel bool) (err error) {
	if w.kept.Load() != nil {
		return nil
	}
	if err := w.resize(limits.WorkspaceMB); err != nil {
		return err
	}
	k := &keptSpace{limits: limits, ownKernel: ownKernel, ledger: newLedger(), restored: map[uint64]uint64{}}
	if k.work, err = mountArea(w.mb, sandboxID, 0o755, tiers.Workspace, tiers.WorkspaceAlias); err != nil {
		return err
	}
	if k.tmp, err = mountArea(w.mb, 0, 0o777|unix.S_ISVTX, protocol.Tmp); err != nil {
		return err
	}
	w.kept.Store(k)
	return nil
}

// mountArea mounts a tmpfs, and then covers it with one of its own folders. An upload is
// filled in another and renamed, which works only within a mount. gVisor has no O_TMPFILE.
func mountArea(mb int64, owner int, mode uint32, names ...string) (*area, error) {
	top, files, staging := names[0], names[0]+"/files", names[0]+"/staging"
	if err := mountTmpfs(top, "mode=0700", mb); err != nil {
		return nil, err
	}
	a := &area{names: names}
	err := errors.Join(os.Mkdir(staging, 0o700), os.Mkdir(files, 0o700), os.Chown(files, owner, owner), unix.Chmod(files, mode))
	if err == nil {
		a.staging, err = openFolder(unix.AT_FDCWD, staging)
	}
	if err == nil {
		a.files, err = openFolder(unix.AT_FDCWD, files)
	}
	for _, name := range names {
		if _, notLink := os.Readlink(name); err == nil && notLink != nil {
			err, files = unix.Mount(files, name, "", unix.MS_BIND, ""), top
		}
	}
	if err != nil {
		return nil, fmt.Errorf("mounting %s: %w", top, err)
	}
	return a, nil
}

func mountTmpfs(dir, options string, mb int64) error {
	if err := unix.Mount("tmpfs", dir, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, fmt.Sprintf("%s,size=%d", options, max(mb, 1)<<20)); err != nil {
		return fmt.Errorf("mounting %s: %w", dir, err)
	}
	return nil
}
