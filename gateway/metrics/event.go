package metrics

import (
	"math"
	"slices"

	"github.com/rung/rung/api"
)

// Every label's value comes from one of these lists, and none from a request.
var (
	ladder   = api.Ladder()
	statuses = []api.Status{
		api.StatusOK, api.StatusError, api.StatusTimeout, api.StatusMemoryLimit, api.StatusOutputLimit, api.StatusCancelled,
	}
	codes = []api.Code{
		api.CodeInvalidRequest, api.CodeUnauthorized, api.CodeForbidden, api.CodeTierNotAllowed, api.CodeNotFound,
		api.CodeTooLarge, api.CodeTierUnsuitable, api.CodeRateLimited, api.CodeQuotaExceeded, api.CodeInternal,
		api.CodeTierUnavailable, api.CodeOverloaded, api.CodeStoreUnavailable, api.CodeSessionUnavailable,
		api.CodeWorkspaceFull, api.CodeInstallFailed, abandoned,
	}
	standIns = []api.StandIn{api.StandInGVisor, api.StandInEmulated}
)

// abandoned is the code of a request whose caller left before it had a rung.
const abandoned = api.Code(api.StatusCancelled)

// event is a record, reduced to known values. It has either a refusal or a tier and a status.
type event struct {
	refusal     api.Code
	tier        api.Tier
	status      api.Status
	climbedFrom api.Tier
	standIn     api.StandIn
	warm        bool
	bin         int
}

func eventOf(record *api.AuditRecord) event {
	e := event{tier: known(ladder, record.Tier), status: known(statuses, api.Status(record.Outcome))}
	if e.tier == "" || e.status == "" {
		if code := known(codes, api.Code(record.Outcome)); code != "" {
			return event{refusal: code}
		}
		return event{refusal: api.CodeInternal}
	}
	e.climbedFrom, e.standIn = known(ladder, record.Route.ClimbedFrom), known(standIns, record.Route.StandIn)
	e.warm, e.bin = record.Route.Warm, binOf(record.TotalMS)
	return e
}

func known[T comparable](values []T, value T) (found T) {
	if i := slices.Index(values, value); i >= 0 {
		found = values[i]
	}
	return found
}

// Latencies are counted in bins, which unlike percentiles can be added across
// nodes. With four to a doubling, a bin's middle is within a tenth of all it holds.
const (
	binsPerDoubling = 4
	shortestMS      = 0.01
	longestMS       = 24 * 3600e3
)

func binOf(ms float64) int {
	return int(math.Log2(min(max(ms, shortestMS), longestMS)/shortestMS) * binsPerDoubling)
}

func middleOf(bin int) float64 {
	return math.Round(shortestMS*math.Exp2((float64(bin)+0.5)/binsPerDoubling)*1e3) / 1e3
}
