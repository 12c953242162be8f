//go:build cgo

package main

// A plain `go install` turns cgo on wherever it finds a C compiler, and Go's own
// net and os/user then link with libc. A VM starts the agent where there is none.

// #cgo LDFLAGS: -static
import "C"
