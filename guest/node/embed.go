// Package node holds the runner that takes JavaScript and TypeScript on the Linux rungs.
package node

import (
	"embed"
	"io/fs"

	"github.com/rung/rung/guest/javascript/cell"
)

// Entry is the file that Node is started with.
const Entry = "runner.js"

//go:embed runner.js
var runner embed.FS

// Files gives the runner's sources, which all go in one folder.
func Files() []fs.FS { return []fs.FS{runner, shims, cell.Files} }
