// Package cell holds the JavaScript that runs a prepared program on every rung.
// It is apart from package javascript so that the agent needn't link esbuild.
package cell

import "embed"

// Files are CommonJS modules, to be laid in one folder with a runner's own.
//
//go:embed *.js
var Files embed.FS
