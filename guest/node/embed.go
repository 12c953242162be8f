// Package node holds the runner that takes JavaScript and TypeScript on the Linux rungs.
package node

import (
	"embed"
	"io/fs"

	"github.com/rung/rung/guest/javascript/cell"
)

// Command starts the runner in dir. Without the option, Node aborts once an interrupt has cut a callback short.
func Command(dir string) []string {
	return []string{"node", "--no-force-async-hooks-checks", dir + "/runner.js"}
}

//go:embed runner.js session.js scope.js brake.js leftovers.js stdio.js random.js
var runner embed.FS

// Files gives the runner's sources, which all go in one folder.
func Files() []fs.FS { return []fs.FS{runner, shims, cell.Files} }
