package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rung/rung/api"
	"github.com/rung/rung/client"
)

// auditPage is the most records that a server gives at once.
const auditPage = 1000

func auditCommand() *cobra.Command {
	var query api.AuditQuery
	var since, until string
	cmd := leaf("audit", "Show runs and admin actions, newest first", calling(asAdmin, func(cmd *cobra.Command, c *client.Client, _ []string) error {
		var sinceErr, untilErr error
		query.Since, sinceErr = moment("--since", since, ago)
		query.Until, untilErr = moment("--until", until, ago)
		if err := errors.Join(sinceErr, untilErr); err != nil {
			return err
		}
		if query.Limit < 1 {
			return misused(cmd, errors.New("--limit must be at least 1"))
		}
		found, err := searchAudit(cmd.Context(), c, query)
		if err != nil {
			return err
		}
		rows := [][]string{{"TIME", "ID", "NODE", "TENANT", "KEY", "WHAT", "OUTCOME", "DETAIL"}}
		for _, r := range found.Records {
			rows = append(rows, auditRow(r))
		}
		if err = show(cmd, found, rows); err == nil && found.Next != "" {
			note(cmd, "there may be more; raise --limit, or go on with --cursor %s", found.Next)
		}
		return err
	}))
	flags := cmd.Flags()
	flags.StringVar(&query.Tenant, "tenant", "", "only this tenant's")
	flags.StringVar(&query.Key, "key", "", "only those of the key with this `id`")
	flags.StringVar((*string)(&query.Kind), "kind", "", "only run, session or admin")
	flags.StringVarP((*string)(&query.Tier), "tier", "t", "", "only runs on this rung")
	flags.StringVar(&query.Outcome, "outcome", "", "only this status or error code, such as timeout or rate_limited")
	flags.StringVar(&since, "since", "", "from this `time`: 2h for two hours ago, 2031-01-31 or 2031-01-31T12:00:00Z")
	flags.StringVar(&until, "until", "", "before this `time`")
	flags.IntVarP(&query.Limit, "limit", "n", 100, "how many records")
	flags.StringVar(&query.Cursor, "cursor", "", "go on where an earlier search ended")
	return withJSON(cmd)
}

// searchAudit follows pages until it has the query's limit, which may be above a page's.
func searchAudit(ctx context.Context, c *client.Client, query api.AuditQuery) (*api.AuditPage, error) {
	found, wanted := &api.AuditPage{Records: []api.AuditRecord{}}, query.Limit
	for {
		query.Limit = min(wanted-len(found.Records), auditPage)
		page, err := c.Audit(ctx, query)
		if err != nil {
			return nil, err
		}
		found.Records, found.Next = append(found.Records, page.Records...), page.Next
		if query.Cursor = page.Next; page.Next == "" || len(found.Records) >= wanted {
			return found, nil
		}
	}
}

func auditRow(r api.AuditRecord) []string {
	what, detail := r.Action, r.Detail
	switch {
	case r.Kind == api.AuditAdmin:
		detail = strings.TrimSpace("from " + r.Remote + " " + detail)
	case r.Kind == api.AuditSession:
		detail = strings.TrimSpace(r.Session + " " + detail)
	case r.Tier == "":
		what = cmp.Or(r.Language, "run")
	default:
		what, detail = fmt.Sprintf("%s on %s", r.Language, r.Tier), cmp.Or(detail, why(r.Route))
	}
	for _, denial := range r.Denied {
		detail += fmt.Sprintf("; denied %s (%s)", denial.Host, denial.Rule)
	}
	node := r.Node
	if r.Route.Node != "" && r.Route.Node != node {
		node += " > " + r.Route.Node
	}
	return []string{r.Time.UTC().Format(time.RFC3339), r.ID, node, cmp.Or(r.Tenant, "-"), cmp.Or(r.Key, "-"), what, r.Outcome, strings.TrimPrefix(detail, "; ")}
}

// why is the score and the choice of rung. --json has all the reasons.
func why(route api.Route) string {
	reasons := slices.DeleteFunc(slices.Clone(route.Reasons), func(reason string) bool { return !strings.Contains(reason, " is chosen") })
	return strings.Join(append([]string{fmt.Sprint("score ", route.Score)}, reasons...), "; ")
}
