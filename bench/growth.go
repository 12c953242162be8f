package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rung/rung/api"
)

// load is one step of growth.
type load struct {
	name             string
	tenants, clients int
	// base makes a program that leaves a number in `found`, and says which.
	base func() (p program, found int)
}

func nothing() (program, int) { return program{code: "found = 0\n"}, 0 }

// dimensions each make their load at 1, 10 and 100 times.
var dimensions = []func(times int) load{
	func(times int) load {
		return load{fmt.Sprint(times, " kB of code"), 1, 1, func() (program, int) {
			var code strings.Builder
			code.WriteString("found = 0\n")
			n := 0
			for ; code.Len() < 1000*times; n++ {
				fmt.Fprintf(&code, "def step%04d(values):\n    return len([v for v in values if v > 0])\nfound += step%04[1]d([-1, 1])\n", n)
			}
			return program{code: code.String()}, n
		}}
	},
	func(times int) load {
		return load{fmt.Sprint(float64(times)/10, " MB of stdin"), 1, 1, func() (program, int) {
			return program{code: "import sys\nfound = sys.stdin.read().count('\\n')\n", stdin: strings.Repeat(textLine, 1000*times)}, 1000 * times
		}}
	},
	func(times int) load {
		return load{fmt.Sprint(10*times, " files of 1 kB"), 1, 1, func() (program, int) {
			p := program{code: "import os\nfound = 0\nfor name in os.listdir('data'):\n    with open('data/' + name) as f:\n        found += len(f.read())\n"}
			for i := range 10 * times {
				p.files = append(p.files, api.InputFile{Path: fmt.Sprintf("data/%d.txt", i), Content: strings.Repeat(textLine, 10)})
			}
			return p, 10_000 * times
		}}
	},
	func(times int) load { return load{fmt.Sprint("Tenants in turn: ", times), times, 1, nothing} },
	func(times int) load { return load{fmt.Sprint("Clients at once: ", times), 1, times, nothing} },
}

// textLine is 100 bytes.
var textLine = strings.Repeat("some text ", 10)[:99] + "\n"

// cost is what a load took.
type cost struct {
	p50, p99, rate, peak quantity
}

// growth shows each step beside the one before, on Wasm.
func (b *bench) growth(ctx context.Context) error {
	b.report.note("The baseline is the step before, a tenth of the size. Memory is the server's and its workers'.")
	for _, dimension := range dimensions {
		var last cost
		for _, times := range []int{1, 10, 100} {
			l := dimension(times)
			c, err := b.costOf(ctx, l)
			if err != nil {
				return fmt.Errorf("%s: %w", l.name, err)
			}
			b.report.add(row{name: l.name + ", p50", got: c.p50, baseline: last.p50})
			if dimension(10).clients > 1 {
				b.report.add(row{name: "  p99", got: c.p99, baseline: last.p99}, row{name: "  Runs a second", got: c.rate, baseline: last.rate})
			}
			if c.peak.value > 0 {
				b.report.add(row{name: "  Peak PSS", got: c.peak, baseline: last.peak})
			}
			last = c
		}
	}
	return nil
}

// costOf uses a server of its own, so that no step's memory is another's.
func (b *bench) costOf(ctx context.Context, l load) (cost, error) {
	s, err := b.serve(ctx, "wasm")
	if err != nil {
		return cost{}, err
	}
	defer s.stop()
	keys, err := s.tenantKeys(ctx, l.tenants-1)
	if err != nil {
		return cost{}, err
	}
	keys = append(keys, s.key) // The others' tenancy keeps a run with files off Wasm.
	base, found := l.base()
	var turns atomic.Int64
	var mu sync.Mutex
	var times samples
	run := func() error {
		p, n := base, serial.Add(1)
		p.code, p.stdout = fmt.Sprintf("%sprint(found + %d)", base.code, n), fmt.Sprintln(int64(found)+n)
		// Encoding a large request is the client's work, so the clock starts after it.
		body, err := p.request()
		if err != nil {
			return err
		}
		start := time.Now()
		err = s.send("/run", keys[int(turns.Add(1))%len(keys)], body, api.Wasm, func(body []byte) error { return p.check(body, api.Wasm) })
		took := time.Since(start)
		mu.Lock()
		defer mu.Unlock()
		times = append(times, took)
		return err
	}

	// Reading memory slows the server, so that is done while it warms up, and not while it is timed.
	var warmUp, timed throughput
	peak, err := s.peakDuring(func() error {
		return cmp.Or(warmUp.during(ctx, sized(b, 700*time.Millisecond, 50*time.Millisecond), l.clients, run), warmUp.upTo(ctx, max(l.tenants, sized(b, 5, 1)*l.clients), l.clients, run))
	})
	if err = b.unlessSkipped(err); err == nil {
		times = nil
		err = cmp.Or(timed.during(ctx, sized(b, time.Second, 50*time.Millisecond), l.clients, run), timed.upTo(ctx, sized(b, 11, 1)*l.clients, l.clients, run))
	}
	if err != nil {
		return cost{}, err
	}
	return cost{millis(times.percentile(50)), millis(times.percentile(99)), perSecond(timed.rate()), mebibytes(peak)}, nil
}

// peakDuring reads the server's memory again and again until work ends.
func (s *server) peakDuring(work func() error) (peak int64, err error) {
	done := make(chan error, 1)
	go func() { done <- work() }()
	for {
		select {
		case err = <-done:
		case <-time.After(20 * time.Millisecond):
			if pss, err := s.pss(); err == nil {
				peak = max(peak, pss)
			}
			continue
		}
		pss, unread := s.pss()
		return max(peak, pss), cmp.Or(err, unread)
	}
}
