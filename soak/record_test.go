package soak

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rung/rung/api"
)

// record is what has happened so far. It is safe for concurrent use.
type record struct {
	// ended holds the ids of the sessions whose end was confirmed.
	ended sync.Map

	mu sync.Mutex
	// kills and peak are those of the present wave.
	kills          wave
	inFlight, peak int
	highest        int
	killed         map[target]int
	// right counts right answers in the waves, and excuses the documented errors there.
	right    map[entry]int
	excuses  map[excused]int
	findings int
}

type entry struct {
	kind string
	tier api.Tier
}

func newRecord() *record {
	return &record{killed: map[target]int{}, right: map[entry]int{}, excuses: map[excused]int{}}
}

func (r *record) wave() wave {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.kills)
}

func (r *record) crowd() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.peak
}

// fly counts runs that set out, or with a negative number, that are back.
func (r *record) fly(runs int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.inFlight += runs
	r.peak, r.highest = max(r.peak, r.inFlight), max(r.highest, r.inFlight)
}

// calm ends a wave, whose kills and crowd then explain nothing more.
func (r *record) calm() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.kills, r.peak = nil, 0
}

// kill comes before the signal. Call over with the number that were killed, once the fault has passed.
func (r *record) kill(t target, names ...string) (over func(killed int)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	i := len(r.kills)
	r.kills = append(r.kills, kill{target: t, names: names, began: time.Now()})
	return func(killed int) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.kills[i].over = time.Now()
		r.killed[t] += killed
	}
}

// count notes how a job in a wave ended.
func (r *record) count(e entry, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if excuse, ok := errors.AsType[excused](err); ok {
		r.excuses[excuse]++
	} else if err == nil {
		r.right[e]++
	}
}

// rightOf sums the right answers of a kind or a rung.
func (r *record) rightOf(name string) (sum int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for e := range maps.Keys(r.right) {
		if e.kind == name || string(e.tier) == name {
			sum += r.right[e]
		}
	}
	return sum
}

func isFinding(err error) bool {
	_, ok := errors.AsType[excused](err)
	return err != nil && !ok
}

// shownFindings bounds those that are printed.
const shownFindings = 30

// report fails the test if a job ended with neither its right answer nor an excuse.
func (j *job) report(what string, err error) {
	if !isFinding(err) {
		return
	}
	j.record.mu.Lock()
	defer j.record.mu.Unlock()
	if j.record.findings++; j.record.findings <= shownFindings {
		j.t.Errorf("%s: %s (%s on %s): %v", time.Now().Format("15:04:05.000"), j.marker, what, j.tier, err)
	}
}

func (r *record) failures() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.findings
}
