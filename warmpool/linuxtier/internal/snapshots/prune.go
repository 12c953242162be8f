package snapshots

import (
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rung/rung/warmpool/linuxtier/internal/dirlock"
)

// spareKeys is how many other keys keep their snapshot while nobody holds it.
// Every new agent, image or kernel leaves some behind.
const spareKeys = 16

// prune removes what nobody holds or is likely to want. The caller has locked
// own, of which only the folder keep stays.
func (s Store) prune(own, keep string) {
	s.clear(own, keep)
	type use struct {
		key string
		at  time.Time
	}
	var others []use
	all, _ := os.ReadDir(s.Dir)
	for _, entry := range all {
		if key, ok := strings.CutSuffix(entry.Name(), ".lock"); ok && key != own && !strings.Contains(key, "-") {
			others = append(others, use{key, s.lastUse(key)})
		}
	}
	slices.SortFunc(others, func(a, b use) int { return b.at.Compare(a.at) })
	for i, other := range others {
		// A key whose lock is taken is being built or read.
		lock, err := dirlock.Claim(s.lockPath(other.key))
		if err != nil {
			continue
		}
		keep := ""
		if all := s.generations(other.key); i < spareKeys && len(all) > 0 && !tooOld(madeAt(all[len(all)-1])) {
			keep = all[len(all)-1]
		}
		s.clear(other.key, keep)
		// A young lock file may be about to be locked by the process that made it.
		if info, err := lock.Stat(); err == nil && tooOld(info.ModTime()) && len(s.entries(other.key)) == 0 {
			_ = os.Remove(lock.Name())
		}
		_ = lock.Close()
	}
}

func (s Store) lastUse(key string) time.Time {
	if all := s.generations(key); len(all) > 0 {
		if info, err := os.Stat(all[len(all)-1]); err == nil {
			return info.ModTime()
		}
	}
	return time.Time{}
}

// clear removes all of a key but keep and what is held.
func (s Store) clear(key, keep string) {
	for _, path := range s.entries(key) {
		if path == keep {
			continue
		}
		if lock, err := dirlock.Claim(path); err == nil {
			if err := os.RemoveAll(path); err != nil {
				s.Log.Warn("an old snapshot can't be removed", "error", err)
			}
			_ = lock.Close()
		}
	}
}
