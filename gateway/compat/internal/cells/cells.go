// Package cells is what the adapters that run a conversation's cells share:
// opening its session, and putting into words what a reply's fields say.
package cells

import (
	"context"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/rung/rung/api"
	"github.com/rung/rung/dispatch"
)

// maxDenials is how many refused hosts are named.
const maxDenials = 5

// Open makes a session that ends once it has been idle that long, or sooner if the server allows no more.
func Open(ctx context.Context, d *dispatch.Dispatcher, c dispatch.Call, r api.SessionRequest, idle time.Duration) (*api.Session, error) {
	r.IdleTimeoutMS = idle.Milliseconds()
	made, err := d.CreateSession(ctx, c, &r)
	if api.CodeOf(err) == api.CodeInvalidRequest && strings.Contains(err.Error(), "idle_timeout_ms") {
		r.IdleTimeoutMS = 0
		return d.CreateSession(ctx, c, &r)
	}
	return made, err
}

// Notes tells what the output doesn't: why a run was stopped, what was lost, and which hosts were refused.
func Notes(reply *api.RunReply, limits api.Limits) (notes []string) {
	switch reply.Status {
	case api.StatusTimeout:
		notes = append(notes, fmt.Sprintf("Timed out: the run was stopped after %s.", limits.Timeout()))
	case api.StatusMemoryLimit:
		notes = append(notes, fmt.Sprintf("Out of memory: the run was killed at the limit of %d MiB. Work on less data at a time.", limits.MemoryMB))
	case api.StatusOutputLimit:
		notes = append(notes, "The run was stopped for writing too much output. Print less, or write to a file.")
	case api.StatusCancelled:
		notes = append(notes, "The run was interrupted.")
	case api.StatusError:
		if reply.Exception == nil {
			notes = append(notes, fmt.Sprintf("Exit code %d.", reply.ExitCode))
		}
	}
	if reply.StateLost {
		notes = append(notes, "State was lost, so repeat the imports and definitions that you need: "+Clip(reply.StateNote, 1000)+".")
	}
	for _, denial := range reply.Denied[:min(len(reply.Denied), maxDenials)] {
		notes = append(notes, fmt.Sprintf("Network access to %.100q was denied, and trying again won't help: %s", denial.Host, Clip(denial.Message, 400)))
	}
	if more := len(reply.Denied) - maxDenials; more > 0 {
		notes = append(notes, fmt.Sprintf("Access to %d more hosts was denied.", more))
	}
	return notes
}

// Clip keeps a text's head and tail, of limit bytes together, and says between them how much is left out.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	head, tail := text[:Boundary(text, limit/2)], text[Boundary(text, len(text)-limit/2):]
	return fmt.Sprintf("%s\n[… %d bytes left out …]\n%s", head, len(text)-len(head)-len(tail), tail)
}

// Boundary is the last place, up to at, where text can be cut between two characters.
func Boundary(text string, at int) int {
	if at >= len(text) {
		return len(text)
	}
	for i := at; i >= 0 && i > at-utf8.UTFMax; i-- {
		if utf8.RuneStart(text[i]) {
			return i
		}
	}
	return at
}
