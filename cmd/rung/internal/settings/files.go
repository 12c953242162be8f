package settings

import (
	"time"

	"github.com/rung/rung/session/locker"
)

// Files is the settings of the files that a node keeps outside sandboxes. One left at zero takes package locker's default.
type Files struct {
	FilesKeep     time.Duration `env:"RUNG_FILES_KEEP"`
	FilesMaxMB    Count         `env:"RUNG_FILES_MAX_MB"`
	FilesTenantMB Count         `env:"RUNG_FILES_TENANT_MB"`
	FilesDiskMB   Count         `env:"RUNG_FILES_DISK_MB"`
}

// Locker lacks what only the server knows.
func (f *Files) Locker() locker.Options {
	return locker.Options{Keep: f.FilesKeep, FileMB: int64(f.FilesMaxMB), TenantMB: int64(f.FilesTenantMB), DiskMB: int64(f.FilesDiskMB)}
}
