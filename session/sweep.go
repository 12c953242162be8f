package session

import "time"

// The sweep's period, and in how many sweeps it does each slower chore.
const (
	sweepPeriod = time.Second
	// chargeEvery is for CPU, and for asking whether the owner is alive and the session may run.
	chargeEvery = 5
	// flushEvery is for records, and shelveEvery for the files that background processes write.
	flushEvery  = 30
	shelveEvery = 60
)

// sweep is the one timer of all the sessions.
func (m *Manager) sweep() {
	ticker := time.NewTicker(sweepPeriod)
	defer ticker.Stop()
	for round := 1; ; round++ {
		select {
		case <-ticker.C:
		case <-m.closing.Done():
			return
		}
		now := time.Now()
		for _, s := range m.all() {
			s.tend(now, round)
		}
	}
}

// tend does what has fallen due for one session. It waits for neither the disk nor the sandbox.
func (s *Session) tend(now time.Time, round int) {
	s.mu.Lock()
	expiry, l, claimable, pauseAfter := s.expiryLocked(now), s.life, s.claimableLocked(), millis(s.data.PauseAfterMS)
	idle, dirty := s.idleLocked(pauseAfter) && !s.inTermLocked(), s.dirty
	termOver := s.termOverLocked(now) && !now.Before(s.pauseAgainAt)
	s.mu.Unlock()
	if expiry == "" && round%chargeEvery == 0 && s.orphaned() {
		expiry = "its tenant was deleted"
	}
	switch {
	case expiry != "":
		if s.stop() {
			s.m.hooks.Event(s.view(), ActionExpire, expiry)
			s.m.chore(s.erase)
		}
		return
	case termOver:
		s.choreOnce(s.pauseAtTermEnd)
	case idle:
		s.choreOnce(func() { s.pauseUnasked(pauseAfter, "it went unused for its pause_after_ms") })
	case dirty && round%flushEvery == 0:
		s.choreOnce(func() {
			if err := s.flush(); err != nil {
				s.m.log.Error("a session's record can't be written", "session", s.id, "error", err)
			}
		})
	}
	if l != nil && round%chargeEvery == 0 {
		s.charge(l, claimable)
		s.vetSoon()
	}
	if l != nil && round%shelveEvery == 0 {
		s.shelveSoon(l)
	}
}

// orphaned says whether the session's tenant has been deleted. One that this server has never
// seen may only be in another store, and a wrong setting mustn't erase every session.
func (s *Session) orphaned() bool {
	alive := s.m.hooks.Alive(s.view())
	s.stranger = s.stranger && !alive
	return !alive && !s.stranger
}

// chore runs do behind the sweep, when the disk has a worker free.
func (m *Manager) chore(do func()) {
	m.chores.Go(func() {
		m.disks <- struct{}{}
		defer func() { <-m.disks }()
		do()
	})
}

// choreOnce is chore, unless the session's last is still to end. A later sweep then asks again.
func (s *Session) choreOnce(do func()) {
	if s.tending.CompareAndSwap(false, true) {
		s.m.chore(func() {
			defer s.tending.Store(false)
			do()
		})
	}
}
