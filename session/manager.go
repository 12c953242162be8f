package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

// Manager holds one node's sessions. It is safe for concurrent use.
type Manager struct {
	options Options
	log     *slog.Logger
	home    string
	hooks   Hooks
	// ctx ends when Close has done all that it can.
	ctx    context.Context
	cancel context.CancelFunc
	// closing ends when Close begins.
	closing    context.Context
	beginClose context.CancelFunc
	// sweeper is the one timer's goroutine, and chores are the others.
	sweeper, chores sync.WaitGroup
	// disks has a slot for each chore that may use the disk at once.
	disks     chan struct{}
	diskBytes atomic.Int64
	freeBytes func(dir string) int64

	// mu may be taken under a Session's, and never the other way round.
	mu       sync.Mutex
	sessions map[string]*Session
	// running holds those that have a sandbox or are getting one, with the number of their claims.
	running map[*Session]int
}

// diskWorkers is how many sessions the Manager itself saves or removes at once.
const diskWorkers = 4

// Open reads the stored sessions back, all paused.
func Open(o Options) (*Manager, error) {
	o.MaxRunning, o.DiskMB = cmp.Or(o.MaxRunning, DefaultMaxRunning), cmp.Or(o.DiskMB, DefaultDiskMB)
	o.Defaults, o.Ceilings = settleLifetimes(o.Defaults, o.Ceilings)
	m := &Manager{
		options: o, log: cmp.Or(o.Log, slog.New(slog.DiscardHandler)), disks: make(chan struct{}, diskWorkers), freeBytes: freeBytes,
		sessions: map[string]*Session{}, running: map[*Session]int{},
	}
	m.ctx, m.cancel = context.WithCancel(context.Background())
	m.closing, m.beginClose = context.WithCancel(m.ctx)
	if err := m.load(); err != nil {
		m.cancel()
		return nil, fmt.Errorf("reading the sessions: %w", err)
	}
	return m, nil
}

// Start must come once, before any other call but Home and Close.
func (m *Manager) Start(h Hooks) {
	m.hooks = h
	for _, s := range m.all() {
		if release, err := h.Hold(m.ctx, s.view()); err == nil {
			s.release = release
		}
		if s.stranger = !h.Alive(s.view()); s.stranger {
			m.log.Warn("a stored session's tenant is unknown, so it is kept only until it expires; if the server is on the wrong store, start it on the right one", "session", s.id)
		}
		s.noteCrash()
	}
	m.sweeper.Go(m.sweep)
}

// Close stops the calls under way, and pauses every running session. Those that
// aren't saved when ctx ends keep only their files.
func (m *Manager) Close(ctx context.Context) error {
	defer m.chores.Wait()
	defer m.cancel()
	defer context.AfterFunc(ctx, m.cancel)()
	m.beginClose()
	m.sweeper.Wait()
	sessions := m.all()
	for _, s := range sessions {
		s.mu.Lock()
		s.cancelTurnsLocked(shuttingDown())
		s.mu.Unlock()
	}
	faults := make([]error, len(sessions))
	var group errgroup.Group
	group.SetLimit(diskWorkers)
	for i, s := range sessions {
		group.Go(func() error {
			if err := s.shutDown(); err != nil {
				faults[i] = fmt.Errorf("pausing the session %s: %w", s.id, err)
			}
			return nil
		})
	}
	_ = group.Wait()
	return errors.Join(faults...)
}

// Home is the part of an id that leads to this Manager.
func (m *Manager) Home() string { return m.home }

// Create starts a session. r has its owner, rung, route, limits and image. The id, the times and the state are filled in.
func (m *Manager) Create(ctx context.Context, r Record, l api.Lifetimes) (_ *Session, err error) {
	if err := cmp.Or(m.checkLifetimes(l), checkRecord(&r), m.checkBudgetForNew(0)); err != nil {
		return nil, err
	}
	if r.Term != (api.Term{}) {
		if err := m.checkTerm(r.Term.LengthMS); err != nil {
			return nil, err
		}
	}
	l = orLifetimes(l, m.options.Defaults)
	// A term starts once the sandbox has.
	r.Term.Suspended = r.Term.LengthMS > 0
	r.PauseAfterMS, r.IdleTimeoutMS = l.PauseAfterMS, l.IdleTimeoutMS
	s, err := m.draft(ctx, stored{Record: r}, millis(l.LifetimeMS))
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			s.End()
		}
	}()
	ctx, leave, err := s.enter(ctx, &turn{})
	if err != nil {
		return nil, err
	}
	defer leave()
	s.work.Lock()
	defer s.work.Unlock()
	if err := s.start(ctx, r.Limits.QueueTimeout()); err != nil {
		return nil, err
	}
	if err := s.store(); err != nil {
		return nil, diskFault(err)
	}
	if err := m.add(s); err != nil {
		return nil, err
	}
	return s, nil
}

// draft makes a session that has an id, a folder and a place in its quota, and that no one can find yet.
func (m *Manager) draft(ctx context.Context, data stored, lifetime time.Duration) (_ *Session, err error) {
	now := time.Now()
	data.ID, data.CreatedAt, data.LastUsedAt, data.ExpiresAt = newID(m.home, data.Owner), now, now, now.Add(lifetime)
	s := m.newSession(data)
	if s.release, err = m.hooks.Hold(ctx, s.view()); err == nil {
		err = diskFault(s.makeFolder())
	}
	if err != nil {
		s.End()
		return nil, err
	}
	return s, nil
}

func (m *Manager) add(sessions ...*Session) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closing.Err() != nil {
		return shuttingDown()
	}
	for _, s := range sessions {
		m.sessions[s.id] = s
	}
	return nil
}

// Get finds a session, whoever owns it.
func (m *Manager) Get(id string) (*Session, bool) {
	m.mu.Lock()
	s := m.sessions[id]
	m.mu.Unlock()
	if s == nil {
		return nil, false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended || s.expiryLocked(time.Now()) != "" {
		return nil, false
	}
	return s, true
}

// List gives an owner's sessions, or all for "", oldest first.
func (m *Manager) List(owner string) []api.Session {
	list, now := []api.Session{}, time.Now()
	for _, s := range m.all() {
		s.mu.Lock()
		if (owner == "" || s.data.Owner == owner) && !s.ended && s.expiryLocked(now) == "" {
			list = append(list, s.recordLocked().Session)
		}
		s.mu.Unlock()
	}
	slices.SortFunc(list, func(a, b api.Session) int { return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.ID, b.ID)) })
	return list
}

func (m *Manager) all() []*Session {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.AppendSeq(make([]*Session, 0, len(m.sessions)), maps.Values(m.sessions))
}

// keeper waits for a rung to be available, as it isn't for a moment after the server starts.
func (m *Manager) keeper(ctx context.Context, name api.Tier, deadline time.Time) (tiers.Keeper, error) {
	for _, tier := range m.options.Tiers {
		keeper, ok := tier.(tiers.Keeper)
		if !ok || tier.Name() != name {
			continue
		}
		for {
			status := tier.Status()
			if status.Available {
				return keeper, nil
			}
			if status.Lacking || !time.Now().Before(deadline) {
				return nil, api.Errorf(api.CodeTierUnavailable, "the session's rung, %s, is unavailable: %s", name, status.Reason)
			}
			if err := nap(ctx); err != nil {
				return nil, err
			}
		}
	}
	return nil, api.Errorf(api.CodeTierUnavailable, "the session needs the %s rung, which its node doesn't offer; the operator can add it to RUNG_TIERS", name)
}
