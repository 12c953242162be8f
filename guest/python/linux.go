package python

import (
	"embed"
	"io/fs"
)

//go:embed linux_*.py rung_*.py
var linuxRunner embed.FS

// LinuxRunner holds the runner for a Linux sandbox. It starts at linux_runner.py.
func LinuxRunner() fs.FS { return linuxRunner }
