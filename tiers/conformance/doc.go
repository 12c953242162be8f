// Package conformance sends CPython's own tests through POST /run, on Wasm and
// on Linux, and fails on any difference that known.txt doesn't explain.
// `make test-cpython` runs it. Without that, only a check of the runner runs.
package conformance
