//go:build !linux

package engine

// shareCode leaves each worker its private copy: macOS executes no file that isn't signed.
func shareCode(string) error { return nil }
