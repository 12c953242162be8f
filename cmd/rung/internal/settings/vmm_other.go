//go:build !linux

package settings

// Only Linux has microVMs, so the setting isn't used.
func checkVMM(string) error { return nil }
