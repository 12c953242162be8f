// Package dirlock marks folders as in use, in a way that ends with the process that marked them.
package dirlock

import (
	"fmt"
	"os"
	"syscall"
)

// Share marks dir as in use until the result is closed. It fails while someone has claimed it.
func Share(dir string) (*os.File, error) { return lock(dir, syscall.LOCK_SH) }

// Claim takes dir for the caller alone until the result is closed. It fails while anyone else uses it.
func Claim(dir string) (*os.File, error) { return lock(dir, syscall.LOCK_EX) }

func lock(dir string, how int) (*os.File, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(f.Fd()), how|syscall.LOCK_NB); err != nil {
		_ = f.Close()
		return nil, fmt.Errorf("locking %s: %w", dir, err)
	}
	return f, nil
}
