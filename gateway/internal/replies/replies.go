// Package replies holds what Rung's own replies and the adapters' have in common.
package replies

import (
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/rung/rung/api"
)

// Format reads struct tags as encoding/json does. Unlike that encoder, this
// one writes a nil list as [], and lets go of a huge reply's buffer.
var Format = json.JoinOptions(
	jsonv1.OmitEmptyWithLegacySemantics(true), jsontext.AllowInvalidUTF8(true), json.Deterministic(true),
)

// Statuses has the status of every code but that of the server's own faults.
var Statuses = map[api.Code]int{
	api.CodeInvalidRequest:   http.StatusBadRequest,
	api.CodeUnauthorized:     http.StatusUnauthorized,
	api.CodeForbidden:        http.StatusForbidden,
	api.CodeTierNotAllowed:   http.StatusForbidden,
	api.CodeNotFound:         http.StatusNotFound,
	api.CodeTooLarge:         http.StatusRequestEntityTooLarge,
	api.CodeTierUnsuitable:   http.StatusUnprocessableEntity,
	api.CodeRateLimited:      http.StatusTooManyRequests,
	api.CodeQuotaExceeded:    http.StatusTooManyRequests,
	api.CodeTierUnavailable:  http.StatusServiceUnavailable,
	api.CodeStoreUnavailable: http.StatusServiceUnavailable,
	api.CodeOverloaded:       http.StatusServiceUnavailable,

	api.CodeSessionUnavailable: http.StatusServiceUnavailable,
	api.CodeInstallFailed:      http.StatusUnprocessableEntity,
	// Not 507: clients retry a 5xx, and would send the whole file again.
	api.CodeWorkspaceFull: http.StatusRequestEntityTooLarge,
}

// RetryAfter is a refusal's Retry-After header, or "" if it has none.
func RetryAfter(e *api.Error) string {
	if e.RetryAfter > 0 || e.Code == api.CodeOverloaded || Statuses[e.Code] == http.StatusTooManyRequests {
		return WholeSeconds(e.RetryAfter)
	}
	return ""
}

// WholeSeconds rounds a wait up, to at least one.
func WholeSeconds(wait time.Duration) string {
	return strconv.FormatInt(int64(max((wait+time.Second-1)/time.Second, 1)), 10)
}
