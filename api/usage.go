package api

import "time"

// Attempt is a program's time on one rung. A run that climbed made two.
type Attempt struct {
	Tier Tier          `json:"tier"`
	CPU  time.Duration `json:"cpu_ns"`
	Wall time.Duration `json:"wall_ns"`
}

// UsageQuery selects rows of usage.
type UsageQuery struct {
	// Tenant is empty for all.
	Tenant string
	// From and To are days in UTC, as 2006-01-02, and both are included. To
	// defaults to today, and From to make 30 days.
	From, To string
}

// UsageRow is what one tenant used of one rung on one day, in UTC.
type UsageRow struct {
	Day    string `json:"day"`
	Tenant string `json:"tenant"`
	Tier   Tier   `json:"tier"`
	// Runs ended on this rung, and Climbs left it for a higher one. The seconds cover both.
	Runs       int64   `json:"runs"`
	Climbs     int64   `json:"climbs"`
	CPUSeconds float64 `json:"cpu_seconds"`
	RunSeconds float64 `json:"run_seconds"`
}

// UsageReport answers GET /admin/usage, sorted by day, tenant and rung.
type UsageReport struct {
	From string     `json:"from"`
	To   string     `json:"to"`
	Rows []UsageRow `json:"rows"`
}

// QuotaUse is how much of each quota is taken, in this minute, now, and on this day.
type QuotaUse struct {
	RequestsThisMinute int64   `json:"requests_this_minute"`
	ConcurrentRuns     int64   `json:"concurrent_runs"`
	Sessions           int64   `json:"sessions"`
	CPUSecondsToday    float64 `json:"cpu_seconds_today"`
}

// Standing is a tenant's use, on all nodes, against its quotas.
type Standing struct {
	Tenant string   `json:"tenant"`
	Quotas Quotas   `json:"quotas"`
	Used   QuotaUse `json:"used"`
}

// QuotaReport answers GET /admin/quotas.
type QuotaReport struct {
	Tenants []Standing `json:"tenants"`
	// Local is true while Redis is out of reach, and the figures are this node's alone.
	Local bool `json:"local"`
}

// RateLimit holds the figures for a reply's rate-limit headers.
type RateLimit struct {
	// Limit is the tenant's requests a minute. Zero means that it has no such quota, and gets no headers.
	Limit int64
	// Remaining may lag other nodes' requests by a second.
	Remaining int64
	// Reset is the time until the next minute begins.
	Reset time.Duration
}
