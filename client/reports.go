package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/rung/rung/api"
)

// Capacity reports each node's rungs.
func (c *Client) Capacity(ctx context.Context) (*api.Capacity, error) {
	return call[api.Capacity](ctx, c, http.MethodGet, "/capacity", nil)
}

// Quotas reports each tenant's use against its quotas.
func (c *Client) Quotas(ctx context.Context) (*api.QuotaReport, error) {
	return call[api.QuotaReport](ctx, c, http.MethodGet, "/admin/quotas", nil)
}

// Usage reports what tenants used, by day and rung.
func (c *Client) Usage(ctx context.Context, q api.UsageQuery) (*api.UsageReport, error) {
	return call[api.UsageReport](ctx, c, http.MethodGet, usagePath(q, ""), nil)
}

// UsageCSV is Usage as a table for a spreadsheet.
func (c *Client) UsageCSV(ctx context.Context, q api.UsageQuery) ([]byte, error) {
	var table []byte
	err := c.do(ctx, http.MethodGet, usagePath(q, "csv"), nil, &table)
	return table, err
}

func usagePath(q api.UsageQuery, format string) string {
	return withQuery("/admin/usage", map[string]string{"tenant": q.Tenant, "from": q.From, "to": q.To, "format": format})
}

// Audit returns one page of records, newest first. Its Next is the Cursor of the page after it.
func (c *Client) Audit(ctx context.Context, q api.AuditQuery) (*api.AuditPage, error) {
	params := map[string]string{
		"tenant": q.Tenant, "key": q.Key, "kind": string(q.Kind), "tier": string(q.Tier), "outcome": q.Outcome, "cursor": q.Cursor,
	}
	for name, at := range map[string]time.Time{"since": q.Since, "until": q.Until} {
		if !at.IsZero() {
			params[name] = at.UTC().Format(time.RFC3339Nano)
		}
	}
	if q.Limit != 0 {
		params["limit"] = strconv.Itoa(q.Limit)
	}
	return call[api.AuditPage](ctx, c, http.MethodGet, withQuery("/admin/audit", params), nil)
}

// withQuery adds the parameters that aren't empty.
func withQuery(path string, params map[string]string) string {
	query := url.Values{}
	for name, value := range params {
		if value != "" {
			query.Set(name, value)
		}
	}
	return (&url.URL{Path: path, RawQuery: query.Encode()}).String()
}
