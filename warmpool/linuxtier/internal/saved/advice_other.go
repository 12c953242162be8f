//go:build !linux

package saved

import "os"

// Only Linux has sandboxes to save, and takes such advice.

func willNeed(*os.File, int64, int64) {}
func uncache(*os.File)                {}
