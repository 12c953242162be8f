package cli

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rung/rung/api"
	"github.com/rung/rung/client"
)

func tenantCommand() *cobra.Command {
	return group("tenant", "Manage tenants",
		writeTenant("create NAME", "Make a tenant", func(cmd *cobra.Command, c *client.Client, r api.TenantRequest) (*api.Tenant, error) {
			return c.CreateTenant(cmd.Context(), r)
		}),
		writeTenant("update NAME", "Change what the flags name", func(cmd *cobra.Command, c *client.Client, r api.TenantRequest) (*api.Tenant, error) {
			return c.PatchTenant(cmd.Context(), r.Name, r)
		}),
		withJSON(leaf("list", "List the tenants", calling(asAdmin, listTenants))),
		withJSON(leaf("get NAME", "Show a tenant", calling(asAdmin, getTenant))),
		withJSON(leaf("quotas", "Show each tenant's use against its quotas", calling(asAdmin, standing))),
		leaf("delete NAME", "Delete a tenant, and revoke its keys", calling(asAdmin, deleteTenant)),
	)
}

func writeTenant(use, short string, send func(*cobra.Command, *client.Client, api.TenantRequest) (*api.Tenant, error)) *cobra.Command {
	request := api.TenantRequest{Limits: &api.Limits{}}
	var wasm bool
	var quotas api.Quotas
	var egress api.Egress
	cmd := leaf(use, short, calling(asAdmin, func(cmd *cobra.Command, c *client.Client, args []string) error {
		request.Name = args[0]
		if cmd.Flags().Changed("wasm") {
			request.Wasm = &wasm
		}
		var err error
		if request.Quotas, err = changedQuotas(cmd, c, request.Name, quotas); err != nil {
			return err
		}
		if request.Egress, err = changedEgress(cmd, c, request.Name, egress); err != nil {
			return err
		}
		tenant, err := send(cmd, c, request)
		if err != nil {
			return err
		}
		return show(cmd, tenant, tenantRows(*tenant))
	}))
	tenancyFlag(cmd.Flags(), &request.Tenancy)
	cmd.Flags().BoolVar(&wasm, "wasm", true, "let its runs use the Wasm rung; --wasm=false forbids it")
	cmd.Flags().StringSliceVar(&egress.Allow, "allow", nil, "every `HOST` that its runs may ask for: host, *.host or host:port; --allow= is none")
	cmd.Flags().StringSliceVar(&egress.AllowPrivate, "allow-private", nil, "the same, for every `HOST` that may have a private address")
	limitFlags(cmd.Flags(), request.Limits, "ceiling on")
	for name, value := range quotaFlags(&quotas) {
		cmd.Flags().Int64Var(value, name, 0, "quota of "+strings.ReplaceAll(name, "-", " ")+", on all nodes together; 0 lifts it")
	}
	return withJSON(cmd)
}

func quotaFlags(q *api.Quotas) map[string]*int64 {
	return map[string]*int64{
		"requests-per-minute": &q.RequestsPerMinute, "concurrent-runs": &q.ConcurrentRuns,
		"sessions": &q.Sessions, "cpu-seconds-per-day": &q.CPUSecondsPerDay,
	}
}

// changedQuotas is nil if no flag names a quota. A patch replaces all of a
// tenant's quotas, so those that the flags leave out are sent as they are.
func changedQuotas(cmd *cobra.Command, c *client.Client, name string, given api.Quotas) (*api.Quotas, error) {
	named := quotaFlags(&given)
	maps.DeleteFunc(named, func(flag string, _ *int64) bool { return !cmd.Flags().Changed(flag) })
	if len(named) == 0 {
		return nil, nil
	}
	if cmd.Name() == "create" {
		return &given, nil
	}
	tenant, err := c.Tenant(cmd.Context(), name)
	if err != nil {
		return nil, err
	}
	for flag, value := range named {
		*quotaFlags(&tenant.Quotas)[flag] = *value
	}
	return &tenant.Quotas, nil
}

// changedEgress is changedQuotas for the two lists of hosts.
func changedEgress(cmd *cobra.Command, c *client.Client, name string, given api.Egress) (*api.Egress, error) {
	if given.Allow == nil && given.AllowPrivate == nil {
		return nil, nil
	}
	if cmd.Name() == "create" {
		return &given, nil
	}
	tenant, err := c.Tenant(cmd.Context(), name)
	if err != nil {
		return nil, err
	}
	if given.Allow == nil {
		given.Allow = tenant.Egress.Allow
	}
	if given.AllowPrivate == nil {
		given.AllowPrivate = tenant.Egress.AllowPrivate
	}
	return &given, nil
}

func describeQuotas(q api.Quotas) string {
	var set []string
	for name, value := range quotaFlags(&q) {
		if *value != 0 {
			set = append(set, fmt.Sprint(name, "=", *value))
		}
	}
	slices.Sort(set)
	return list(set)
}

func listTenants(cmd *cobra.Command, c *client.Client, _ []string) error {
	all, err := c.Tenants(cmd.Context())
	if err != nil {
		return err
	}
	return show(cmd, api.TenantList{Tenants: all}, tenantRows(all...))
}

func getTenant(cmd *cobra.Command, c *client.Client, args []string) error {
	tenant, err := c.Tenant(cmd.Context(), args[0])
	if err != nil {
		return err
	}
	return show(cmd, tenant, tenantRows(*tenant))
}

func deleteTenant(cmd *cobra.Command, c *client.Client, args []string) error {
	err := c.DeleteTenant(cmd.Context(), args[0])
	if err == nil {
		note(cmd, "deleted the tenant %s and its keys", args[0])
	}
	return err
}

func tenantRows(all ...api.Tenant) [][]string {
	rows := [][]string{{"NAME", "TENANCY", "WASM", "TIMEOUT", "MEMORY", "CPUS", "PROCESSES", "WORKSPACE", "QUOTAS", "HOSTS", "PRIVATE HOSTS"}}
	for _, t := range all {
		l := t.Limits.Or(api.DefaultCeilings())
		rows = append(rows, []string{
			t.Name, string(t.Tenancy), strconv.FormatBool(t.Wasm), l.Timeout().String(), fmt.Sprint(l.MemoryMB, " MiB"),
			fmt.Sprint(l.CPUs), fmt.Sprint(l.Processes), fmt.Sprint(l.WorkspaceMB, " MiB"), describeQuotas(t.Quotas),
			list(t.Egress.Allow), list(t.Egress.AllowPrivate),
		})
	}
	return rows
}
