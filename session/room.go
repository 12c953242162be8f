package session

import (
	"context"
	"maps"
	"math"
	"slices"
	"syscall"
	"time"
)

// takeRoom counts the session among those that run. If they are too many, it pauses the idle one that was used longest ago.
func (s *Session) takeRoom(ctx context.Context, deadline time.Time) error {
	for {
		others, ok := s.m.claim(s)
		switch {
		case ok:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case !time.Now().Before(deadline):
			return overloaded("the node is running as many sessions as it may (%d), and none could be paused within limits.queue_timeout_ms; try again shortly", len(others))
		}
		if victim := idlest(others); victim != nil && victim.pauseUnasked(0, "its room was needed for another session") {
			continue
		}
		if err := nap(ctx); err != nil {
			return err
		}
	}
}

// claim gives s room, or else lists those that have it.
func (m *Manager) claim(s *Session) (others []*Session, ok bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.running[s] == 0 && len(m.running) >= m.options.MaxRunning {
		return slices.Collect(maps.Keys(m.running)), false
	}
	m.running[s]++
	return nil, true
}

// leaveRoom undoes one claim.
func (s *Session) leaveRoom() {
	s.m.mu.Lock()
	defer s.m.mu.Unlock()
	if s.m.running[s]--; s.m.running[s] == 0 {
		delete(s.m.running, s)
	}
}

func idlest(sessions []*Session) (found *Session) {
	var since time.Time
	for _, s := range sessions {
		s.mu.Lock()
		if s.idleLocked(0) && (found == nil || s.data.LastUsedAt.Before(since)) {
			found, since = s, s.data.LastUsedAt
		}
		s.mu.Unlock()
	}
	return found
}

// idleLocked says whether the Manager may pause the session, as one that has been unused for so long.
func (s *Session) idleLocked(unused time.Duration) bool {
	return s.life != nil && len(s.turns) == 0 && time.Since(s.data.LastUsedAt) >= unused && !time.Now().Before(s.pauseAgainAt)
}

// nap is the pause between two looks at something that gives no notice.
func nap(ctx context.Context) error {
	select {
	case <-time.After(20 * time.Millisecond):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// checkBudgetForNew keeps the last tenth of the disk budget for the sessions that exist.
func (m *Manager) checkBudgetForNew(bytes int64) error {
	if m.diskBytes.Load()+bytes > m.options.DiskMB<<20/10*9 {
		return overloaded("the node has no disk for more sessions; end some, or have the operator raise RUNG_SESSION_DISK_MB")
	}
	return nil
}

// checkDisk refuses a save that might not fit, since one that fails half way can cost the sandbox.
func (m *Manager) checkDisk(bytes int64) error {
	switch {
	case m.diskBytes.Load() >= m.options.DiskMB<<20:
		return overloaded("the session can't be saved, and runs on: the node's disk budget is spent; end some sessions, or have the operator raise RUNG_SESSION_DISK_MB")
	case m.freeBytes(m.options.Dir) < bytes:
		return overloaded("the session can't be saved, and runs on: it may need %d MiB, which the server's disk lacks; end some sessions, or have the operator free room in RUNG_DATA_DIR", bytes>>20)
	}
	return nil
}

// freeBytes is the room on a folder's disk. One that doesn't say has no limit.
func freeBytes(dir string) int64 {
	var fs syscall.Statfs_t
	if err := syscall.Statfs(dir, &fs); err != nil || fs.Blocks == 0 {
		return math.MaxInt64
	}
	return int64(fs.Bavail * uint64(fs.Bsize))
}

// resize changes what the session takes of the disk budget.
func (s *Session) resize(field *int64, bytes int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.ended && *field != bytes {
		s.m.diskBytes.Add(bytes - *field)
		*field, s.dirty = bytes, true
	}
}
