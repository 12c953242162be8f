package shelf

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/rung/rung/api"
	"github.com/rung/rung/guest/protocol"
	"github.com/rung/rung/tiers"
)

// Sync brings the copy up to date, fetching only the files that have changed. Once it
// has returned, the copy is on the disk; after an error or a crash, the last one stands.
// The largest files are left out if all come to more than limitBytes, and a Restore
// names them. A file that is cut short while it is read keeps its last copy.
func (s *Shelf) Sync(ctx context.Context, from tiers.Files, limitBytes int64) error {
	archive, err := archiveOf(from)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, timeFor(tiers.MaxEntries/10, limitBytes))
	defer cancel()
	entries, whole, err := archive.Survey(ctx)
	if err != nil {
		return err
	}
	sum := summarize(entries, whole, limitBytes)
	if sum == s.synced {
		return nil
	}
	last, err := s.load(true)
	if err != nil && !errors.Is(err, ErrDamaged) {
		return err
	}
	u := s.plan(last, entries, limitBytes)
	next := manifest{header{Format: format, Items: len(u.items), Partial: !whole}, u.items}
	err = u.fetch(ctx, archive, s.dir)
	if err == nil && (next.header != last.header || !slices.Equal(next.items, last.items)) {
		if err = s.replace(next); err == nil {
			// Until the new manifest is sure to stay, the old one's data must too.
			if err := errors.Join(syncFolder(s.dir), syncFolder(s.dir+"/..")); err != nil {
				return err
			}
			last = next
		}
	}
	if s.synced = sum; err != nil || u.missed > 0 {
		clear(s.synced[:])
	}
	used := liveBytes(last.items)
	return errors.Join(err, s.tidy(func(name string) bool {
		_, ok := used[name]
		return ok
	}))
}

func summarize(entries []tiers.Entry, whole bool, limitBytes int64) [sha256.Size]byte {
	hash := sha256.New()
	fmt.Fprintln(hash, whole, limitBytes)
	var encoded []byte
	for _, e := range entries {
		encoded = append(protocol.AppendEntry(encoded[:0], e), 0)
		hash.Write(encoded)
	}
	return [sha256.Size]byte(hash.Sum(nil))
}

// liveBytes says how much of each data file the items use.
func liveBytes(items []item) map[string]int64 {
	live, counted := map[string]int64{}, map[location]bool{}
	for _, i := range items {
		if i.Data != "" && !counted[i.location] {
			live[i.Data], counted[i.location] = live[i.Data]+i.Size, true
		}
	}
	return live
}

// update is the next manifest's items, while their content is fetched.
type update struct {
	items []item
	// wanted holds the files to fetch, by their paths.
	wanted map[string]want
	// room is how many bytes the files may still grow by.
	room   int64
	missed int
}

type want struct {
	index int
	// size is what has been set aside for it.
	size int64
}

// plan decides what to keep and what to fetch. A file that is to be fetched has its last copy as its item, if that fits.
func (s *Shelf) plan(last manifest, entries []tiers.Entry, limitBytes int64) *update {
	// A version follows its file when a folder is renamed.
	byVersion, byPath := map[uint64]item{}, map[raw]item{}
	for _, i := range last.items {
		if i.Data != "" {
			byVersion[i.Version], byPath[i.Path] = i, i
		}
	}
	u := &update{items: make([]item, len(entries)), wanted: map[string]want{}, room: limitBytes}
	var files, stale []int
	for n, e := range entries {
		if u.items[n] = itemOf(e, location{}); e.Type == api.TypeFile {
			files = append(files, n)
		}
	}
	slices.SortStableFunc(files, func(a, b int) int { return cmp.Compare(entries[a].Size, entries[b].Size) })
	for _, n := range files {
		e := entries[n]
		if e.Size > u.room {
			break
		}
		u.room -= e.Size
		if held, ok := byVersion[e.Version]; ok && held.Size == e.Size && held.Modified == e.Modified {
			u.items[n].location = held.location
		} else {
			u.wanted[e.Path], stale = want{n, e.Size}, append(stale, n)
		}
	}
	// Fetching again what is left in a data file that is mostly waste keeps the disk's use below twice the files'.
	live, wasteful := liveBytes(u.items), map[string]bool{}
	for name, used := range live {
		size := s.sizeOf(name)
		wasteful[name] = size < used || size > 2*used
	}
	for _, n := range files {
		if wasteful[u.items[n].Data] {
			u.wanted[entries[n].Path] = want{n, entries[n].Size}
		}
	}
	for _, n := range stale {
		if held, ok := byPath[u.items[n].Path]; ok && held.Size-entries[n].Size <= u.room {
			size := max(held.Size, entries[n].Size)
			u.items[n], u.wanted[entries[n].Path], u.room = held, want{n, size}, u.room-(size-entries[n].Size)
		}
	}
	return u
}

func (u *update) fetch(ctx context.Context, from tiers.Archive, dir string) error {
	var paths []string
	for _, i := range u.items {
		if _, ok := u.wanted[string(i.Path)]; ok {
			paths = append(paths, string(i.Path))
		}
	}
	if u.missed = len(paths); len(paths) == 0 {
		return nil
	}
	shared, alone, buffer := &dataWriter{dir: dir}, &dataWriter{dir: dir}, make([]byte, 256<<10)
	err := from.Pack(ctx, paths, func(e tiers.Entry, content io.Reader) error {
		w, ok := u.wanted[e.Path]
		if delete(u.wanted, e.Path); !ok || e.Size-w.size > u.room {
			return nil
		}
		u.room -= max(e.Size-w.size, 0)
		to := shared
		if e.Size >= aloneBytes {
			to = alone
		}
		at, err := to.add(content, e.Size, buffer)
		if err == nil {
			u.items[w.index] = itemOf(e, at)
			u.missed--
		} else if api.CodeOf(err) == "" {
			return err
		}
		return alone.close()
	})
	return errors.Join(err, shared.close(), alone.close())
}
