package locker

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"time"
)

func (l *Locker) keepSweeping() {
	ticker := time.NewTicker(sweepPeriod)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			l.sweep()
		case <-l.closing:
			return
		}
	}
}

// sweep deletes the files that have expired, and those of deleted owners. An owner that was
// never seen may be missing only because the store has lost its data, so its files are left to expire.
func (l *Locker) sweep() {
	l.mu.Lock()
	owners := slices.Collect(maps.Keys(l.used))
	l.mu.Unlock()
	deleted := map[string]bool{}
	for _, owner := range owners {
		deleted[owner] = !l.o.Alive(owner)
	}
	var due []string
	l.mu.Lock()
	maps.DeleteFunc(l.unseen, func(owner string, _ bool) bool { return !deleted[owner] })
	for _, bucket := range l.buckets {
		for id, e := range bucket {
			if l.expired(e) || deleted[e.Owner] && !l.unseen[e.Owner] {
				l.dropLocked(e)
				due = append(due, id)
			}
		}
	}
	l.mu.Unlock()
	for _, id := range due {
		l.erase(id)
	}
}

func (l *Locker) erase(name string) {
	if err := os.Remove(l.path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		l.o.Log.Error("a kept file can't be removed", "error", err)
	}
}
