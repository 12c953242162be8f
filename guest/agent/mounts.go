package agent

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/rung/rung/api"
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

func mountTmpfs(dir, options string, mb int64) error {
	if err := unix.Mount("tmpfs", dir, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, fmt.Sprintf("%s,size=%d", options, max(mb, 1)<<20)); err != nil {
		return fmt.Errorf("mounting %s: %w", dir, err)
	}
	return nil
}
