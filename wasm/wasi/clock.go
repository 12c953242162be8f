package wasi

import (
	"math"
	"syscall"
	"time"

	"github.com/rung/rung/wasm/rewrite"
)

const (
	// Resolution is the step of every clock that a guest can read. Timing
	// attacks on the processor need a far finer one.
	Resolution = 100 * time.Microsecond
	// nudge parts two readings within one step, so that a program that divides
	// by an elapsed time doesn't meet zero. It survives Python's float seconds.
	nudge = 250 * time.Nanosecond
	// uptime is what the monotonic clock reads as a run starts. Some runtimes take zero for a fault.
	uptime = time.Second
)

// The clock ids. Those above monotonic count CPU time.
const realtime, monotonic, threadTime = 0, 1, 3

type clock struct {
	began       time.Time
	last, slept time.Duration
}

func (c *clock) start() { c.began = time.Now() }

// Elapsed is the coarse time since the run began.
func (s *System) Elapsed() time.Duration {
	c := &s.clock
	c.last = max(time.Since(c.began).Truncate(Resolution), c.last+nudge)
	return c.last
}

// Now is the coarse time of day.
func (s *System) Now() time.Time { return s.clock.began.Truncate(Resolution).Add(s.Elapsed()) }

// Sleep passes at least d by the guest's own clocks.
func (s *System) Sleep(d time.Duration) {
	if d <= 0 {
		return
	}
	d = min(d, math.MaxInt64/2)
	until := s.Elapsed() + d
	s.Host.Sleep(d)
	s.clock.slept += d
	s.clock.last = max(s.clock.last, until)
}

func (s *System) readClock(id uint64) time.Duration {
	switch id {
	case realtime:
		return time.Duration(s.Now().UnixNano())
	case monotonic:
		return uptime + s.Elapsed()
	}
	return s.Elapsed() - s.clock.slept
}

func (s *System) clockResolution(m memory, a []uint64) error {
	if a[0] > threadTime {
		return syscall.EINVAL
	}
	m.put64(a[1], uint64(Resolution))
	return nil
}

func (s *System) clockTime(m memory, a []uint64) error {
	switch {
	case a[0] == rewrite.TickClock:
		s.Host.Tick()
	case a[0] > threadTime:
		return syscall.EINVAL
	default:
		m.put64(a[2], uint64(s.readClock(a[0])))
	}
	return nil
}

// poll finds every descriptor ready at once. With only clocks to wait for, it sleeps until the first.
func (s *System) poll(m memory, a []uint64) error {
	const subscriptionSize, eventSize, onClock, absolute = 48, 32, 0, 1
	if a[2] == 0 {
		return syscall.EINVAL
	}
	events := 0
	report := func(subscription []byte, err error) {
		event := m.at(a[1]+uint64(events)*eventSize, eventSize)
		userData, kind := order.Uint64(subscription), subscription[8]
		clear(event)
		order.PutUint64(event, userData)
		event[8], event[10] = byte(errno(err)), kind
		events++
	}
	var first []byte
	var wait time.Duration
	for rest := m.at(a[0], a[2]*subscriptionSize); len(rest) > 0; rest = rest[subscriptionSize:] {
		id := uint64(order.Uint32(rest[16:]))
		if rest[8] != onClock {
			report(rest, onDescriptor(nothing)(s, m, []uint64{id}))
			continue
		}
		timeout := time.Duration(min(order.Uint64(rest[24:]), math.MaxInt64))
		if rest[40]&absolute != 0 {
			timeout -= s.readClock(id)
		}
		if first == nil || timeout < wait {
			first, wait = rest, timeout
		}
	}
	if events == 0 {
		s.Sleep(wait)
		report(first, nil)
	}
	m.put32(a[3], events)
	return nil
}
