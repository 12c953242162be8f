package throttle

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/rung/rung/api"
)

// refusalPace comes to fewer records in a month than the trail keeps by default.
var refusalPace = Pace{Burst: 100, Interval: 10 * time.Second}

// Refusals bounds the audit records of refusals that cost their sender nothing,
// which could otherwise push everything else out of the trail. Its zero value is ready for use.
type Refusals struct {
	mu      sync.Mutex
	senders map[string]*sender
}

type sender struct {
	Bucket
	skipped int
}

// Keep says whether to keep a sender's record, and has it count those that were not kept.
// Senders are never forgotten, so they mustn't be the client's to choose.
func (r *Refusals) Keep(from string, record *api.AuditRecord, now time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.senders == nil {
		r.senders = map[string]*sender{}
	}
	if r.senders[from] == nil {
		r.senders[from] = &sender{}
	}
	s := r.senders[from]
	if s.Wait(refusalPace, now) > 0 {
		s.skipped++
		return false
	}
	s.Take(refusalPace, now)
	if s.skipped > 0 {
		record.Detail = strings.TrimSuffix(fmt.Sprintf("%d refusals before this one were not recorded; %s", s.skipped, record.Detail), "; ")
		s.skipped = 0
	}
	return true
}
