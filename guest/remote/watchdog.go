package remote

import (
	"errors"
	"sync"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/guest/protocol"
)

// watchdog ends an execution on the host's own authority.
type watchdog struct {
	line line
	// sent is closed once the whole program is on its way.
	sent chan struct{}

	mu       sync.Mutex
	backstop *time.Timer
	// excused is the time spent in the sink since the backstop was set, and sinking says that more is being spent.
	excused  time.Duration
	sinking  bool
	stopped  api.Status
	finished bool
}

func watch(l line, timeout time.Duration) *watchdog {
	w := &watchdog{line: l, sent: make(chan struct{})}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.backstop = time.AfterFunc(timeout+l.grace, w.expire)
	return w
}

func (w *watchdog) expire() {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.finished:
	case w.sinking || w.excused > time.Second:
		w.backstop.Reset(max(w.excused, time.Second))
		w.excused = 0
	default:
		if w.stopped == "" {
			w.stopped = api.StatusTimeout
		}
		_ = w.line.client.lose(errors.New("its agent didn't end the run"))
	}
}

// excuse calls the sink. While that waits for a slow reader the agent can't be heard, and isn't to blame.
func (w *watchdog) excuse(event func() error) error {
	w.mu.Lock()
	w.sinking = true
	w.mu.Unlock()
	began := time.Now()
	err := event()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.sinking = false
	w.excused += time.Since(began)
	return err
}

// stop asks the agent to stop the program. The first reason stands.
func (w *watchdog) stop(why api.Status) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stopped != "" || w.finished {
		return
	}
	w.stopped, w.excused = why, 0
	w.backstop.Reset(w.line.grace)
	go func() {
		<-w.sent
		w.line.out.Bytes(w.line.call, protocol.KindCancel, nil)
		_ = w.line.out.Flush() // The reader notices a broken channel too.
	}()
}

// finish disarms the watchdog, and says why it stopped the program, if it did.
func (w *watchdog) finish() api.Status {
	<-w.sent
	w.mu.Lock()
	defer w.mu.Unlock()
	w.finished = true
	w.backstop.Stop()
	return w.stopped
}
