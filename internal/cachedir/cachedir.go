// Package cachedir builds the entries of a cache that several processes share.
// An entry is a folder that is either whole or absent.
package cachedir

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// Default is $RUNG_CACHE_DIR, or Rung's place in the user's cache folder.
func Default() (string, error) {
	if dir := os.Getenv("RUNG_CACHE_DIR"); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("%w; set RUNG_CACHE_DIR", err)
	}
	return filepath.Join(dir, "rung"), nil
}

// Key names an entry by everything it depends on.
func Key(parts ...string) string {
	h := sha256.New()
	for _, part := range parts {
		_, _ = fmt.Fprintf(h, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(h.Sum(nil)[:12])
}

// Ensure makes sure that dir is a whole entry. If it is absent, or its files no
// longer match their checksums, build fills an empty folder that then takes
// its place. Of several callers one builds, and the others wait for it.
func Ensure(ctx context.Context, dir string, build func(tmp string) error) error {
	if Verify(dir) == nil {
		return nil
	}
	unlock, err := Lock(ctx, dir+".lock")
	if err != nil {
		return err
	}
	defer unlock()
	if Verify(dir) == nil {
		return nil
	}
	tmp := dir + ".partial"
	if err := errors.Join(os.RemoveAll(dir), os.RemoveAll(tmp), os.Mkdir(tmp, 0o755)); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(tmp) }()
	if err = build(tmp); err == nil {
		err = seal(tmp)
	}
	if errors.Is(err, syscall.ENOSPC) {
		return fmt.Errorf("%w; free some disk, or move the cache with RUNG_CACHE_DIR", err)
	}
	if err != nil {
		return err
	}
	return os.Rename(tmp, dir)
}

// Lock takes an exclusive lock on the file at path, making it and its folders
// if need be. The kernel frees the lock if this process dies.
func Lock(ctx context.Context, path string) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	for {
		err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return func() { _ = f.Close() }, nil
		}
		if errors.Is(err, syscall.EWOULDBLOCK) {
			select {
			case <-time.After(50 * time.Millisecond):
				continue
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
		_ = f.Close()
		return nil, fmt.Errorf("locking %s: %w", path, err)
	}
}
