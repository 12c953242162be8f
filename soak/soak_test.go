package soak

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/rung/rung/api"
)

// soak is one run of it. Jobs use only its service, its form and its record.
type soak struct {
	*service
	form   form
	record *record

	began    time.Time
	random   *rand.Rand
	serial   int64
	waves    int
	capacity map[api.Tier]float64
	// start and end hold the levels of the steady node, of the doomed one, and of what they share.
	start, end [3]levels
}

// mostFindings end the waves early.
const mostFindings = 20

var places = [3]string{"the steady node", "the doomed node", "the service"}

func TestSoak(t *testing.T) {
	adoptOrphans(t)
	s := &soak{form: chosenForm(), record: newRecord(), began: time.Now(), random: rand.New(rand.NewPCG(*seed, 0)), capacity: map[api.Tier]float64{}}
	s.service = startService(t, s.form)
	defer func() { fmt.Fprint(t.Output(), s.summary()) }()
	s.progress("two nodes and Redis are up")

	// The starting levels follow one job of each kind, since much is made at its first use.
	s.rollCall(0)
	s.settle(&s.start, func() []string { return nil })
	s.progress("the starting levels are read")
	for _, l := range s.form.lanes {
		s.capacity[l.tier] = s.measure(l)
	}
	s.progress("the capacity is measured")
	for began := time.Now(); s.record.failures() < mostFindings && (s.waves < len(targets) || time.Since(began) < s.form.length); {
		s.wave(loads[s.waves%len(loads)], targets[s.waves%len(targets)])
	}
	s.checkCoverage()

	s.awaitQuotasFree()
	s.rollCall(1)
	s.progress("every kind of traffic is served again")
	s.settle(&s.end, func() (leaks []string) {
		for i, place := range places {
			for _, leak := range s.start[i].leaks(s.end[i]) {
				leaks = append(leaks, place+", "+leak)
			}
		}
		return leaks
	})
	s.progress("the levels are back")
	s.shutDown()
}

func (s *soak) progress(what string) {
	fmt.Fprintf(s.t.Output(), "%6s  %s\n", time.Since(s.began).Round(time.Second), what)
}

// settle reads the levels until the pools are still, each server's children are the ready ones, and nothing else is wrong.
func (s *soak) settle(into *[3]levels, wrong func() []string) {
	time.Sleep(s.form.rest)
	s.awaitGood("the levels have settled", func() []string {
		for i, n := range s.nodes() {
			got := s.census(n)
			if got == nil {
				return []string{places[i] + "'s pools keep changing"}
			}
			if into[i] = got; got[processes] != 0 {
				return []string{fmt.Sprintf("%s has %+d processes, beside those that it says are ready", places[i], got[processes])}
			}
			if sites, _ := n.countCgroups(); got[cgroups] != sites {
				return []string{fmt.Sprintf("%s has %+d cgroups, beside its rungs' and its ready sandboxes'", places[i], got[cgroups]-sites)}
			}
		}
		into[2] = s.sharedCensus()
		return wrong()
	})
}

// checkCoverage fails a soak that proved too little.
func (s *soak) checkCoverage() {
	for _, t := range targets {
		if s.record.killed[t] == 0 {
			s.t.Errorf("no %s was killed", t)
		}
	}
	for _, l := range s.form.lanes {
		for _, k := range append(l.mix(), kind{name: string(l.tier)}) {
			if got := s.record.rightOf(k.name); got < s.form.least {
				s.t.Errorf("the waves brought only %d right answers for %s", got, k.name)
			}
		}
	}
}

// shutDown wants a clean stop to leave no process or cgroup of any server.
func (s *soak) shutDown() {
	for _, n := range s.nodes() {
		n.life.Load().Stop()
		if sites, below := n.countCgroups(); sites+below > 0 {
			s.t.Errorf("%s left %d cgroups", n.role, sites+below)
		}
	}
	for _, p := range s.orphans() {
		s.t.Errorf("%s, process %d, outlived its server", p.Comm, p.PID)
	}
}

func (s *soak) summary() string {
	var text strings.Builder
	r, out := s.record, tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	r.mu.Lock()
	defer r.mu.Unlock()
	fmt.Fprintf(out, "\nSeed %d, %d waves, at most %d runs in flight, %d findings.\n", *seed, s.waves, r.highest, r.findings)
	fmt.Fprintf(out, "Killed: %s.\nDocumented errors: %s.\n", list(r.killed), list(r.excuses))
	fmt.Fprint(out, "\nRight answers in the waves\twasm\tgvisor\tmicrovm\n")
	for _, k := range allKinds {
		fmt.Fprint(out, k.name)
		for _, tier := range ladder {
			if k.weight(tier) == 0 {
				fmt.Fprint(out, "\t-")
			} else {
				fmt.Fprint(out, "\t", r.right[entry{k.name, tier}])
			}
		}
		fmt.Fprintln(out)
	}
	fmt.Fprintf(out, "(capacity, jobs a second)\t%.0f\t%.1f\t%.1f\n", s.capacity[api.Wasm], s.capacity[api.GVisor], s.capacity[api.MicroVM])
	fmt.Fprintf(out, "\nStart > end (most)\t%s\n", strings.Join(places[:], "\t"))
	for _, g := range gauges {
		fmt.Fprint(out, g.name)
		for i := range places {
			if fmt.Fprint(out, "\t"); s.end[i] == nil {
				continue
			}
			if level, read := s.end[i][g]; read {
				fmt.Fprintf(out, "%d > %d (%d)", s.start[i][g], level, s.start[i].most(g, s.end[i]))
			}
		}
		fmt.Fprintln(out)
	}
	_ = out.Flush()
	return text.String()
}

func list[K ~string](counts map[K]int) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(name, " ", counts[name]))
	}
	return strings.Join(parts, ", ")
}
