package compat

import (
	"cmp"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/rung/rung/api"
)

// leastMemoryMB is the smallest limit that a run may have.
const leastMemoryMB = 16

// Source lets an empty program run, as other sandboxes do. Models write them.
func Source(code string) string { return cmp.Or(code, "\n") }

// BuiltIn says whether a language is Rung's own. Any other is an image's, and may have to be compiled.
func BuiltIn(language string) bool {
	return slices.Contains([]string{api.Python, api.JavaScript, api.TypeScript, api.Bash, api.WASIModule}, api.CanonicalLanguage(language))
}

// TimeoutMS makes a limit of a protocol's field. One above the tenant's ceiling
// is refused, since a lower one would fail programs that should pass.
func TimeoutMS(r *http.Request, field string, ms float64) (int64, error) {
	if most := Caller(r).Ceilings().Timeout(); ms > float64(most/time.Millisecond) {
		return 0, Invalid(field, "is above the tenant's limit of %v; ask for less, or have limits.timeout_ms raised", most)
	}
	return int64(math.Ceil(max(ms, 0))), nil
}

// MemoryMB is TimeoutMS for memory. Both take zero or less as the key's default.
func MemoryMB(r *http.Request, field string, mb float64) (int64, error) {
	switch most := Caller(r).Ceilings().MemoryMB; {
	case mb > float64(most):
		return 0, Invalid(field, "is above the tenant's limit of %d MiB; ask for less, or have limits.memory_mb raised", most)
	case mb <= 0:
		return 0, nil
	}
	return max(int64(math.Ceil(mb)), leastMemoryMB), nil
}

// Cut says whether the middle of a reply's stdout or stderr was left out.
func Cut(reply *api.RunReply, stream string) bool {
	return reply.Truncated && strings.Contains(stream, " bytes left out …]\n")
}

// Stopped says why a program was stopped, or "" if it ended by itself.
func Stopped(reply *api.RunReply) string {
	switch reply.Status {
	case api.StatusTimeout:
		return "timeout: the program ran out of time, and was stopped"
	case api.StatusMemoryLimit:
		return "the program ran out of memory, and was stopped"
	case api.StatusOutputLimit:
		return "the program wrote too much, and was stopped"
	case api.StatusCancelled:
		return "the run was cancelled, as the server is shutting down or the key was revoked"
	}
	return ""
}
