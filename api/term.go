package api

import "time"

// Term is a time for which a session is kept running, used or not, and at whose
// end it ends or is paused. It takes the place of pause_after_ms and, while it
// runs, of idle_timeout_ms. Adapters give one where their protocol has a timeout.
type Term struct {
	LengthMS int64 `json:"length_ms"`
	// ThenPause pauses the session at the term's end, which otherwise ends it.
	ThenPause bool      `json:"then_pause,omitempty"`
	EndsAt    time.Time `json:"ends_at"`
	// Suspended is true after a pause on request or at the term's end. Resuming then starts the term afresh.
	Suspended bool `json:"suspended,omitempty"`
}

// Context is a named interpreter that a session remembers for its caller, whether or not it is running.
type Context struct {
	Name     string `json:"name"`
	Language string `json:"language"`
	// Dir is where it starts.
	Dir string `json:"dir"`
}
