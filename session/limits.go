package session

import (
	"cmp"
	"time"

	"github.com/rung/rung/api"
)

const dayMS = 24 * 60 * 60 * 1000

// DefaultLifetimes are those of a session that sets none, on a server that sets none.
func DefaultLifetimes() api.Lifetimes {
	return api.Lifetimes{PauseAfterMS: 5 * 60 * 1000, IdleTimeoutMS: dayMS, LifetimeMS: 7 * dayMS}
}

// DefaultCeilings are the longest lifetimes that a caller may ask of a server that sets none.
func DefaultCeilings() api.Lifetimes {
	return api.Lifetimes{PauseAfterMS: dayMS, IdleTimeoutMS: 30 * dayMS, LifetimeMS: 30 * dayMS}
}

func millis(ms int64) time.Duration { return time.Duration(ms) * time.Millisecond }

// combine joins two sets of lifetimes, field by field.
func combine(a, b api.Lifetimes, join func(a, b int64) int64) api.Lifetimes {
	return api.Lifetimes{
		PauseAfterMS: join(a.PauseAfterMS, b.PauseAfterMS), IdleTimeoutMS: join(a.IdleTimeoutMS, b.IdleTimeoutMS), LifetimeMS: join(a.LifetimeMS, b.LifetimeMS),
	}
}

func orLifetimes(l, other api.Lifetimes) api.Lifetimes {
	return combine(l, other, func(a, b int64) int64 { return cmp.Or(a, b) })
}

// settleLifetimes fills in what the operator left out, so that no default is above its ceiling.
func settleLifetimes(defaults, ceilings api.Lifetimes) (_, _ api.Lifetimes) {
	ceilings = orLifetimes(ceilings, combine(defaults, DefaultCeilings(), func(a, b int64) int64 { return max(a, b) }))
	return combine(orLifetimes(defaults, DefaultLifetimes()), ceilings, func(a, b int64) int64 { return min(a, b) }), ceilings
}

func (m *Manager) checkLifetimes(l api.Lifetimes) error {
	check := func(field string, value, ceiling int64) error {
		if value < 0 || value > ceiling {
			return api.Errorf(api.CodeInvalidRequest, "%s: it must be from 1 to %d, this server's most", field, ceiling)
		}
		return nil
	}
	most := m.options.Ceilings
	return cmp.Or(
		check("pause_after_ms", l.PauseAfterMS, most.PauseAfterMS),
		check("idle_timeout_ms", l.IdleTimeoutMS, most.IdleTimeoutMS),
		check("lifetime_ms", l.LifetimeMS, most.LifetimeMS),
	)
}

// expiryLocked says why the session's time is up, or gives "".
func (s *Session) expiryLocked(now time.Time) string {
	switch {
	case !now.Before(s.data.ExpiresAt):
		return "it reached its lifetime_ms"
	case s.termOverLocked(now) && !s.data.Term.ThenPause:
		return "it reached the end of its term"
	case !s.inUseLocked() && !s.inTermLocked() && now.Sub(s.data.LastUsedAt) >= millis(s.data.IdleTimeoutMS):
		return "it went unused for its idle_timeout_ms"
	}
	return ""
}

func (s *Session) inUseLocked() bool {
	for _, t := range s.turns {
		if !t.unasked {
			return true
		}
	}
	return false
}

// The bounds on what a caller has a record hold, which stays in memory while its session is paused.
const (
	maxMetadataKeys  = 64
	maxMetadataBytes = 16 << 10
	maxEnvKeys       = 1024
	maxEnvBytes      = 128 << 10
)

func checkRecord(r *Record) error {
	return cmp.Or(checkMap("metadata", r.Metadata, maxMetadataKeys, maxMetadataBytes), checkMap("env", r.Env, maxEnvKeys, maxEnvBytes))
}

func checkMap(field string, entries map[string]string, maxKeys, maxBytes int) error {
	size := 0
	for key, value := range entries {
		size += len(key) + len(value)
	}
	if len(entries) > maxKeys || size > maxBytes {
		return api.Errorf(api.CodeInvalidRequest, "%s: a session's may have at most %d entries, and %d KiB in all; put the rest in a file", field, maxKeys, maxBytes>>10)
	}
	return nil
}
