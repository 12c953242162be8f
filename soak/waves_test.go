package soak

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rung/rung/api"
	"github.com/rung/rung/internal/servertest"
)

// do runs a job, and reports a finding.
func (j *job) do(k kind) error {
	j.record.fly(1)
	defer j.record.fly(-1)
	err := k.do(j)
	j.report(k.name, err)
	return err
}

// pick draws one of a lane's kinds by its weight.
func (j *job) pick(mix []kind) kind {
	total := 0
	for _, k := range mix {
		total += k.weight(j.tier)
	}
	for n := j.random.IntN(total); ; mix = mix[1:] {
		if n -= mix[0].weight(j.tier); n < 0 {
			return mix[0]
		}
	}
}

// rollCall wants the right answer to every kind of traffic on every rung, with no kill to excuse anything.
// On a Linux rung the nodes take turns, and the next round begins with the other.
func (s *soak) rollCall(round int) {
	var group errgroup.Group
	group.SetLimit(4)
	for _, l := range s.form.lanes {
		for i, k := range l.mix() {
			for side, n := range s.nodes() {
				if l.tier != api.Wasm && (i+round)%2 != side {
					continue
				}
				j := s.newJob(l.tier)
				j.via = n
				group.Go(func() error {
					err := j.do(k)
					// A place that the other node has just freed may still be refused.
					for end := time.Now().Add(hang); errors.Is(err, excused(api.CodeQuotaExceeded)) && time.Now().Before(end); {
						time.Sleep(100 * time.Millisecond)
						err = j.do(k)
					}
					if err != nil {
						s.t.Errorf("with no fault, %s on %s through %s gave: %v", k.name, l.tier, n.role, err)
					}
					return nil
				})
			}
		}
	}
	_ = group.Wait()
	s.awaitIdle()
}

// measure finds the jobs a second that a lane gets through, with the host to itself.
func (s *soak) measure(l lane) float64 {
	var group errgroup.Group
	group.SetLimit(l.clients)
	began, mix := time.Now(), l.mix()
	for range l.probes {
		j := s.newJob(l.tier)
		group.Go(func() error {
			_ = j.do(j.pick(mix))
			return nil
		})
	}
	_ = group.Wait()
	return float64(l.probes) / time.Since(began).Seconds()
}

// arrival is a job, and when in its wave it comes.
type arrival struct {
	at   time.Duration
	job  *job
	kind kind
}

// deal makes a wave's jobs, which come at their own pace however the service keeps up.
func (s *soak) deal(load float64) (all []arrival) {
	for _, l := range s.form.lanes {
		rate, mix := load*l.share*s.capacity[l.tier], l.mix()
		for n, at := 0, time.Duration(0); n < l.most && at < s.form.waveLength; n++ {
			j := s.newJob(l.tier)
			if j.queueTimeout = s.form.queueTimeout; j.random.IntN(16) == 0 {
				j.queueTimeout = time.Millisecond
			}
			all = append(all, arrival{at, j, j.pick(mix)})
			at += time.Duration(j.random.ExpFloat64() / rate * float64(time.Second))
		}
	}
	slices.SortFunc(all, func(a, b arrival) int { return cmp.Compare(a.at, b.at) })
	return all
}

// wave sends its jobs. A fault strikes after a third of them and is mended after two, and stray kills fall in between.
// It returns once every job has ended, and the service is whole and idle.
func (s *soak) wave(load float64, t target) {
	s.waves++
	f, arrivals := s.prepare(t), s.deal(load)
	type step struct {
		after float64
		do    func()
		due   chan struct{}
	}
	plan := []step{{after: 1. / 3, do: f.strike}, {after: 2. / 3, do: f.mend}}
	for range s.form.strays {
		plan = append(plan, step{after: 1./3 + s.random.Float64()*2/3, do: s.stray})
	}
	slices.SortStableFunc(plan, func(a, b step) int { return cmp.Compare(a.after, b.after) })
	for i := range plan {
		plan[i].due = make(chan struct{})
	}

	var jobs sync.WaitGroup
	s.t.Cleanup(jobs.Wait) // The test's end cancels them.
	jobs.Go(func() {
		room, began, next := make(chan struct{}, mostInFlight), time.Now(), plan
		for i, a := range arrivals {
			if time.Sleep(time.Until(began.Add(a.at))); s.t.Context().Err() != nil {
				return
			}
			room <- struct{}{}
			jobs.Go(func() {
				s.record.count(entry{a.kind.name, a.job.tier}, a.job.do(a.kind))
				<-room
			})
			for ; len(next) > 0 && next[0].after*float64(len(arrivals)) <= float64(i+1); next = next[1:] {
				close(next[0].due)
			}
		}
	})
	for _, step := range plan {
		<-step.due
		perform(step.do)
	}
	perform(f.heal)
	jobs.Wait()
	perform(f.inspect)
	s.sweep()
	s.awaitIdle()
	s.record.calm()
	s.progress(fmt.Sprintf("wave %d: %d jobs at %g times capacity, killing %s", s.waves, len(arrivals), load, t))
}

// awaitGood is servertest.Await, for a condition that says what is still wrong.
func (s *soak) awaitGood(what string, wrong func() []string) {
	var last []string
	told := time.Now()
	defer func() {
		for _, line := range last {
			s.t.Error(line)
		}
	}()
	servertest.Await(s.t, what, func() bool {
		if last = wrong(); len(last) > 0 {
			if time.Sleep(time.Second); time.Since(told) > 20*time.Second {
				s.progress("waiting: " + strings.Join(last, "; "))
				told = time.Now()
			}
		}
		return len(last) == 0
	})
}
