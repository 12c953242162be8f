package api

import "strings"

// The built-in languages. An image can declare more.
const (
	Python     = "python"
	JavaScript = "javascript"
	TypeScript = "typescript"
	Bash       = "bash"
	// WASIModule is a base64 WASI command module, which only the Wasm rung runs.
	WASIModule = "wasm"
)

// CanonicalLanguage resolves letter case and the usual aliases. No name means Python.
func CanonicalLanguage(name string) string {
	switch name = strings.ToLower(strings.TrimSpace(name)); name {
	case "", "py", "py3", "python3", "python 3", "cpython", "ipython":
		return Python
	case "js", "node", "nodejs", "node.js", "mjs", "cjs":
		return JavaScript
	case "ts":
		return TypeScript
	case "sh", "shell":
		return Bash
	case "wasi", "webassembly":
		return WASIModule
	}
	return name
}
