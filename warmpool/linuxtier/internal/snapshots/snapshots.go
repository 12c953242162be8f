// Package snapshots keeps machines' snapshots in a cache that several processes
// share. A snapshot never changes: it is replaced by a newer generation under
// the same key, and removed once no process holds it.
package snapshots

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rung/rung/internal/cachedir"
	"github.com/rung/rung/warmpool/linuxtier/internal/dirlock"
)

// MaxAge is how long one snapshot serves. Its clones share a hash seed and an
// address layout, which a new one draws afresh.
const MaxAge = 24 * time.Hour

// Store is a folder of snapshots, each named KEY-TIME.
type Store struct {
	Dir string
	Log *slog.Logger
}

// Snapshot is a folder that no process removes until it is released.
type Snapshot struct {
	Dir string

	made  time.Time
	stamp string
	lock  *os.File
	holds atomic.Int64
}

// Get holds the newest snapshot of key that is whole and not too old, and not
// the one in the folder bad. If there is none, build fills a new one.
func (s Store) Get(ctx context.Context, key, bad string, build func(dir string) error) (*Snapshot, error) {
	unlock, err := cachedir.Lock(ctx, s.lockPath(key))
	if err != nil {
		return nil, err
	}
	defer unlock()
	if all := s.generations(key); len(all) > 0 {
		if newest := all[len(all)-1]; newest != bad && !tooOld(madeAt(newest)) {
			snapshot, err := hold(newest)
			if err == nil {
				s.prune(key, newest)
				return snapshot, nil
			}
			s.Log.Warn("a snapshot is damaged, and is being made again", "error", err)
		}
	}
	// Pruning comes first too, since a full disk may be why the last attempt failed.
	s.prune(key, "")
	dir := filepath.Join(s.Dir, fmt.Sprintf("%s-%020d", key, time.Now().UnixNano()))
	err = cachedir.Ensure(ctx, dir, build)
	_ = os.Remove(dir + ".lock")
	if err != nil {
		return nil, err
	}
	return hold(dir)
}

func (s Store) lockPath(key string) string { return filepath.Join(s.Dir, key+".lock") }

// generations lists the finished snapshots of a key, oldest first.
func (s Store) generations(key string) []string {
	return slices.DeleteFunc(s.entries(key), func(dir string) bool { return madeAt(dir).IsZero() })
}

// entries lists all that belongs to a key's generations, what an interrupted build left included.
func (s Store) entries(key string) []string {
	var paths []string
	all, _ := os.ReadDir(s.Dir)
	for _, entry := range all {
		if strings.HasPrefix(entry.Name(), key+"-") {
			paths = append(paths, filepath.Join(s.Dir, entry.Name()))
		}
	}
	return paths
}

func madeAt(dir string) time.Time {
	_, suffix, _ := strings.Cut(filepath.Base(dir), "-")
	nanos, err := strconv.ParseInt(suffix, 10, 64)
	if err != nil {
		return time.Time{}
	}
	return time.Unix(0, nanos)
}

// tooOld is also true of a time far ahead, from before the clock was set back.
func tooOld(made time.Time) bool { return time.Since(made).Abs() > MaxAge }

func hold(dir string) (*Snapshot, error) {
	lock, err := dirlock.Share(dir)
	if err != nil {
		return nil, err
	}
	s := &Snapshot{Dir: dir, made: madeAt(dir), stamp: stamp(dir), lock: lock}
	if err := cachedir.Verify(dir); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	now := time.Now()
	_ = os.Chtimes(dir, now, now) // Only orders the pruning.
	return s.Hold(), nil
}

// stamp describes a folder's files cheaply enough to be compared before each restore.
func stamp(dir string) string {
	var b strings.Builder
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil {
				fmt.Fprintln(&b, path, info.Size(), info.ModTime().UnixNano())
			}
		}
		return nil
	})
	return b.String()
}

// Old says whether the snapshot is due to be replaced.
func (s *Snapshot) Old() bool { return tooOld(s.made) }

// Changed says whether a file has been written or removed since the checksums were verified.
func (s *Snapshot) Changed() bool { return stamp(s.Dir) != s.stamp }

// Hold adds a holder, who must Release it. The caller must already hold it.
func (s *Snapshot) Hold() *Snapshot {
	s.holds.Add(1)
	return s
}

// Release ends one hold. On nil it does nothing.
func (s *Snapshot) Release() {
	if s != nil && s.holds.Add(-1) == 0 {
		_ = s.lock.Close()
	}
}
