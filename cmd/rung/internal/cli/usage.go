package cli

import (
	"bytes"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rung/rung/api"
	"github.com/rung/rung/client"
	"github.com/rung/rung/cmd/rung/internal/termtext"
)

func usageCommand() *cobra.Command {
	var query api.UsageQuery
	var asCSV bool
	cmd := withJSON(leaf("usage [TENANT]", "Show what tenants used, by day and rung", calling(asAdmin, func(cmd *cobra.Command, c *client.Client, args []string) error {
		if len(args) > 0 {
			query.Tenant = args[0]
		}
		if !asCSV {
			return usage(cmd, c, query)
		}
		table, err := c.UsageCSV(cmd.Context(), query)
		if err == nil {
			err = copyAndClose(termtext.Output(cmd.OutOrStdout()), bytes.NewReader(table))
		}
		return err
	})))
	cmd.Flags().StringVar(&query.From, "from", "", "the first `day`, in UTC, such as 2031-01-01; by default it makes 30 days")
	cmd.Flags().StringVar(&query.To, "to", "", "the last `day`; by default today")
	cmd.Flags().BoolVar(&asCSV, "csv", false, "print CSV")
	cmd.MarkFlagsMutuallyExclusive("csv", "json")
	return cmd
}

func usage(cmd *cobra.Command, c *client.Client, query api.UsageQuery) error {
	report, err := c.Usage(cmd.Context(), query)
	if err != nil {
		return err
	}
	rows := [][]string{{"DAY", "TENANT", "RUNG", "RUNS", "CLIMBS", "CPU SECONDS", "RUN SECONDS"}}
	for _, r := range report.Rows {
		rows = append(rows, []string{
			r.Day, r.Tenant, string(r.Tier), fmt.Sprint(r.Runs), fmt.Sprint(r.Climbs), seconds(r.CPUSeconds), seconds(r.RunSeconds),
		})
	}
	if len(report.Rows) == 0 {
		note(cmd, "no runs from %s to %s", report.From, report.To)
	}
	return show(cmd, report, rows)
}

func seconds(s float64) string { return fmt.Sprintf("%.3f", s) }

func standing(cmd *cobra.Command, c *client.Client, _ []string) error {
	report, err := c.Quotas(cmd.Context())
	if err != nil {
		return err
	}
	if report.Local {
		note(cmd, "Redis is out of reach, so these figures are one node's alone")
	}
	rows := [][]string{{"TENANT", "REQUESTS THIS MINUTE", "RUNS NOW", "SESSIONS", "CPU SECONDS TODAY"}}
	for _, t := range report.Tenants {
		rows = append(rows, []string{
			t.Tenant, outOf(t.Used.RequestsThisMinute, t.Quotas.RequestsPerMinute), outOf(t.Used.ConcurrentRuns, t.Quotas.ConcurrentRuns),
			outOf(t.Used.Sessions, t.Quotas.Sessions), outOf(seconds(t.Used.CPUSecondsToday), t.Quotas.CPUSecondsPerDay),
		})
	}
	return show(cmd, report, rows)
}
