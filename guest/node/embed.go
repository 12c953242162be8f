// Package node holds the runner for Node in a Linux sandbox.
package node

import "embed"

// Files go in one folder with those of package cell. The runner starts at runner.js.
//
//go:embed *.js
var Files embed.FS
