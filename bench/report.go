package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"
)

// quantity is a number with its unit.
type quantity struct {
	value float64
	unit  string
}

func millis(d time.Duration) quantity { return quantity{float64(d) / float64(time.Millisecond), "ms"} }
func mebibytes(bytes int64) quantity  { return quantity{float64(bytes) / (1 << 20), "MiB"} }
func perSecond(rate float64) quantity { return quantity{rate, "/s"} }
func count(n int) quantity            { return quantity{float64(n), ""} }

func (q quantity) String() string {
	if q.value >= 100 {
		return fmt.Sprintf("%.0f %s", q.value, q.unit)
	}
	return fmt.Sprintf("%.3g %s", q.value, q.unit)
}

// row is a figure. Its baseline and its target are optional.
type row struct {
	name          string
	got, baseline quantity
	target        string
	met           bool
}

func (r row) ratio() string {
	switch ratio := r.got.value / r.baseline.value; {
	case r.baseline.value == 0 || ratio == 0:
		return ""
	case ratio < 0.5:
		return fmt.Sprintf("1/%.1f", 1/ratio)
	default:
		return fmt.Sprintf("%.2fx", ratio)
	}
}

// report prints each row as soon as it is measured.
type report struct {
	w           io.Writer
	met, missed int
}

func (r *report) line(cells ...any) {
	_, _ = fmt.Fprintln(r.w, strings.TrimRight(fmt.Sprintf("%-44s %11s %11s %8s  %-31s %s", cells...), " "))
}

func (r *report) section(name string) {
	_, _ = fmt.Fprintln(r.w)
	r.line(name, "Rung", "baseline", "ratio", "target", "")
}

func (r *report) add(rows ...row) {
	for _, figure := range rows {
		var baseline, verdict string
		if figure.baseline.value != 0 {
			baseline = figure.baseline.String()
		}
		switch {
		case figure.target == "":
		case figure.met:
			verdict, r.met = "met", r.met+1
		default:
			verdict, r.missed = "MISSED", r.missed+1
		}
		r.line("  "+figure.name, figure.got.String(), baseline, figure.ratio(), figure.target, verdict)
	}
}

func (r *report) note(format string, args ...any) {
	_, _ = fmt.Fprintf(r.w, "  "+format+"\n", args...)
}

func (r *report) summary() {
	_, _ = fmt.Fprintf(r.w, "\nTargets: %d met, %d missed\n", r.met, r.missed)
}

// samples are the times of like runs.
type samples []time.Duration

// take adds the times of n calls.
func (s *samples) take(n int, run func() error) error {
	for range n {
		start := time.Now()
		if err := run(); err != nil {
			return err
		}
		*s = append(*s, time.Since(start))
	}
	return nil
}

// percentile goes by the nearest rank.
func (s samples) percentile(p float64) time.Duration {
	return slices.Sorted(slices.Values(s))[int(math.Ceil(p*float64(len(s))/100))-1]
}

func (s samples) total() (sum time.Duration) {
	for _, d := range s {
		sum += d
	}
	return sum
}
