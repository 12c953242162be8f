// Package locker keeps files for a while, outside any sandbox, for clients that
// upload before they run and download after. It is one node's, and knows nothing of policy.
package locker

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rung/rung/api"
)

// What an option is if it is left at zero.
const (
	DefaultKeep     = 48 * time.Hour
	DefaultFileMB   = 200
	DefaultTenantMB = 10 << 10
	DefaultDiskMB   = 50 << 10
)

const sweepPeriod = 10 * time.Second

// Options configure a Locker.
type Options struct {
	Dir string
	// Keep is how long a file lasts, from when it came.
	Keep time.Duration
	// FileMB bounds one file, TenantMB one owner's, and DiskMB all.
	FileMB, TenantMB, DiskMB int64
	// Alive says whether an owner exists. The files of one that ceases to are deleted.
	Alive func(owner string) bool
	// Log may be nil.
	Log *slog.Logger
}

// Locker is safe for concurrent use. A refusal is an *api.Error.
type Locker struct {
	o       Options
	closing chan struct{}
	sweeper sync.WaitGroup

	mu sync.Mutex
	// buckets holds the files by bucket and id.
	buckets map[string]map[string]*entry
	// used is each owner's share of total. Both count files that are still arriving.
	used  map[string]int64
	total int64
	// unseen holds the owners of stored files that this process has yet to find alive.
	unseen map[string]bool
}

// Open makes the folder, or reads it back.
func Open(o Options) (*Locker, error) {
	o.Keep, o.Log = cmp.Or(o.Keep, DefaultKeep), cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	o.FileMB, o.TenantMB, o.DiskMB = cmp.Or(o.FileMB, DefaultFileMB), cmp.Or(o.TenantMB, DefaultTenantMB), cmp.Or(o.DiskMB, DefaultDiskMB)
	l := &Locker{o: o, closing: make(chan struct{}), buckets: map[string]map[string]*entry{}, used: map[string]int64{}, unseen: map[string]bool{}}
	if err := os.MkdirAll(o.Dir, 0o700); err != nil {
		return nil, err
	}
	names, err := os.ReadDir(o.Dir)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		l.load(name)
	}
	for owner := range l.used {
		l.unseen[owner] = !o.Alive(owner)
	}
	l.sweeper.Go(l.keepSweeping)
	return l, nil
}

// load leaves what it can't read, as another version may, until that would have expired.
func (l *Locker) load(name fs.DirEntry) {
	id := name.Name()
	if strings.HasPrefix(id, scratchPrefix) {
		l.erase(id)
	}
	if !idPattern.MatchString(id) {
		return
	}
	e, err := readEntry(l.path(id), id)
	if err == nil {
		l.addLocked(e)
		l.chargeLocked(e.Owner, overhead+e.Size)
		return
	}
	l.o.Log.Warn("a kept file can't be read, and is passed over", "path", l.path(id), "error", err)
	if info, err := name.Info(); err == nil && time.Since(info.ModTime()) >= l.o.Keep {
		l.erase(id)
	}
}

// Close stops the sweeping. The files stay.
func (l *Locker) Close() error {
	close(l.closing)
	l.sweeper.Wait()
	return nil
}

// MaxFileBytes is the size of the largest file that it takes.
func (l *Locker) MaxFileBytes() int64 { return l.o.FileMB << 20 }

// List gives those of a bucket's files that are open to a call, oldest first.
func (l *Locker) List(call Access, bucket string) (files []File) {
	l.mu.Lock()
	for _, e := range l.buckets[bucket] {
		if l.shows(e, call) {
			files = append(files, e.File)
		}
	}
	l.mu.Unlock()
	slices.SortFunc(files, func(a, b File) int { return cmp.Or(a.StoredAt.Compare(b.StoredAt), cmp.Compare(a.ID, b.ID)) })
	return files
}

// Get opens a file. It can be read to its end, even if it is removed meanwhile.
func (l *Locker) Get(call Access, bucket, id string) (io.ReadCloser, File, error) {
	l.mu.Lock()
	e := l.buckets[bucket][id]
	l.mu.Unlock()
	if !l.shows(e, call) {
		return nil, File{}, NotFound()
	}
	f, err := os.Open(l.path(e.ID))
	if errors.Is(err, fs.ErrNotExist) {
		err = NotFound()
	}
	if err != nil {
		return nil, File{}, err
	}
	if _, err := f.Seek(e.offset, io.SeekStart); err != nil {
		return nil, File{}, errors.Join(err, f.Close())
	}
	return f, e.File, nil
}

// Remove deletes a file.
func (l *Locker) Remove(call Access, bucket, id string) error {
	l.mu.Lock()
	e := l.buckets[bucket][id]
	found := l.shows(e, call)
	if found {
		l.dropLocked(e)
	}
	l.mu.Unlock()
	if !found {
		return NotFound()
	}
	if err := os.Remove(l.path(e.ID)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// NotFound is the one answer for a file that never was, is gone, or is another's.
func NotFound() error {
	return api.Errorf(api.CodeNotFound, "there is no such file for this user; it may have expired or been deleted, so upload it again")
}

func (l *Locker) shows(e *entry, call Access) bool {
	return e != nil && e.opensTo(call) && !l.expired(e)
}

func (l *Locker) expired(e *entry) bool { return time.Since(e.StoredAt) >= l.o.Keep }

func (l *Locker) path(name string) string { return filepath.Join(l.o.Dir, name) }

func (l *Locker) addLocked(e *entry) {
	if l.buckets[e.Bucket] == nil {
		l.buckets[e.Bucket] = map[string]*entry{}
	}
	l.buckets[e.Bucket][e.ID] = e
}

func (l *Locker) dropLocked(e *entry) {
	if delete(l.buckets[e.Bucket], e.ID); len(l.buckets[e.Bucket]) == 0 {
		delete(l.buckets, e.Bucket)
	}
	l.chargeLocked(e.Owner, -overhead-e.Size)
}
