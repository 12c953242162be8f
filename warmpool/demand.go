package warmpool

import "time"

const (
	// burstSpan is how close together claims must come to count as one burst.
	burstSpan = 2 * time.Second
	// halfLife is how long it takes for a burst to count for half as much.
	halfLife = time.Minute
)

// demand remembers the largest recent burst of claims. A pool only absorbs
// bursts: a steady rate is bounded by the cost of refilling, whatever its size.
type demand struct {
	burst, peak         int
	burstAt, peakAt, at time.Time
}

func (d *demand) note(now time.Time) {
	if now.Sub(d.burstAt) > burstSpan {
		d.burst, d.burstAt = 0, now
	}
	d.burst++
	d.at = now
	if d.burst >= d.level(now) {
		d.peak, d.peakAt = d.burst, now
	}
}

// level is the peak, halved for each half-life since and rounded up, until it is forgotten.
func (d *demand) level(now time.Time) int {
	const forgotten = 10
	halvings := now.Sub(d.peakAt) / halfLife
	if d.peak == 0 || halvings >= forgotten {
		return 0
	}
	return (d.peak-1)>>halvings + 1
}
