// Package python holds the Python that runs inside sandboxes.
package python

import (
	"embed"

	"github.com/rung/rung/tiers"
)

//go:embed rung_*.py wasm_*.py
var wasmFiles embed.FS

// Wasm returns the runner of the Wasm rung, which starts at wasm_boot.py.
func Wasm() []tiers.File {
	entries, _ := wasmFiles.ReadDir(".")
	files := make([]tiers.File, len(entries))
	for i, entry := range entries {
		files[i].Path = entry.Name()
		files[i].Data, _ = wasmFiles.ReadFile(entry.Name())
	}
	return files
}

// Rehearsal returns an ordinary program that leaves nothing behind, to run before a snapshot.
func Rehearsal() []byte {
	code, _ := wasmFiles.ReadFile("wasm_rehearsal.py")
	return code
}
