package warmpool

import (
	"math"
	"sync"
	"time"
)

// rateSpan is the age at which an event counts for 1/e of a new one.
const rateSpan = 10 * time.Second

// Rate measures how often something has happened of late. Its zero value is ready for use.
type Rate struct {
	mu     sync.Mutex
	weight float64
	at     time.Time
}

// Note counts one event.
func (r *Rate) Note() { r.add(1) }

// PerSecond is the rate, to two decimals.
func (r *Rate) PerSecond() float64 { return hundredths(r.add(0) / rateSpan.Seconds()) }

func (r *Rate) add(events float64) float64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	r.weight = r.weight*math.Exp(-now.Sub(r.at).Seconds()/rateSpan.Seconds()) + events
	r.at = now
	return r.weight
}

func hundredths(x float64) float64 { return math.Round(x*100) / 100 }
