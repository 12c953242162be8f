package settings

import (
	"fmt"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/session"
)

// Sessions is the settings of a node's sessions. One left at zero takes package session's default.
type Sessions struct {
	PauseAfter     time.Duration `env:"RUNG_SESSION_PAUSE_AFTER"`
	IdleTimeout    time.Duration `env:"RUNG_SESSION_IDLE_TIMEOUT"`
	Lifetime       time.Duration `env:"RUNG_SESSION_LIFETIME"`
	MaxPauseAfter  time.Duration `env:"RUNG_SESSION_MAX_PAUSE_AFTER"`
	MaxIdleTimeout time.Duration `env:"RUNG_SESSION_MAX_IDLE_TIMEOUT"`
	MaxLifetime    time.Duration `env:"RUNG_SESSION_MAX_LIFETIME"`
	MaxRunning     Count         `env:"RUNG_SESSION_MAX_RUNNING"`
	DiskMB         Count         `env:"RUNG_SESSION_DISK_MB"`
	SaveTimeout    time.Duration `env:"RUNG_SESSION_SAVE_TIMEOUT" envDefault:"5m"`
}

// Options lacks what only the server knows.
func (s *Sessions) Options() session.Options {
	return session.Options{
		Defaults:   api.Lifetimes{PauseAfterMS: wholeMS(s.PauseAfter), IdleTimeoutMS: wholeMS(s.IdleTimeout), LifetimeMS: wholeMS(s.Lifetime)},
		Ceilings:   api.Lifetimes{PauseAfterMS: wholeMS(s.MaxPauseAfter), IdleTimeoutMS: wholeMS(s.MaxIdleTimeout), LifetimeMS: wholeMS(s.MaxLifetime)},
		MaxRunning: int(s.MaxRunning), DiskMB: int64(s.DiskMB),
	}
}

// wholeMS keeps a time that was set from rounding to zero, which means unset.
func wholeMS(d time.Duration) int64 {
	if d == 0 {
		return 0
	}
	return max(1, d.Milliseconds())
}

func (s *Sessions) check() (faults []error) {
	within := func(name string, value, ceiling time.Duration) {
		if ceiling != 0 && value > ceiling {
			faults = append(faults, fmt.Errorf("RUNG_SESSION_%s: %s is above RUNG_SESSION_MAX_%[1]s; lower it, or raise that", name, value))
		}
	}
	within("PAUSE_AFTER", s.PauseAfter, s.MaxPauseAfter)
	within("IDLE_TIMEOUT", s.IdleTimeout, s.MaxIdleTimeout)
	within("LIFETIME", s.Lifetime, s.MaxLifetime)
	return faults
}
