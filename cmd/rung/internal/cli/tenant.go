package cli

import (
	"fmt"
	"strconv"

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
		leaf("delete NAME", "Delete a tenant, and revoke its keys", calling(asAdmin, deleteTenant)),
	)
}

func writeTenant(use, short string, send func(*cobra.Command, *client.Client, api.TenantRequest) (*api.Tenant, error)) *cobra.Command {
	request := api.TenantRequest{Limits: &api.Limits{}}
	var wasm bool
	cmd := leaf(use, short, calling(asAdmin, func(cmd *cobra.Command, c *client.Client, args []string) error {
		request.Name = args[0]
		if cmd.Flags().Changed("wasm") {
			request.Wasm = &wasm
		}
		tenant, err := send(cmd, c, request)
		if err != nil {
			return err
		}
		return show(cmd, tenant, tenantRows(*tenant))
	}))
	tenancyFlag(cmd.Flags(), &request.Tenancy)
	cmd.Flags().BoolVar(&wasm, "wasm", true, "let its runs use the Wasm rung; --wasm=false forbids it")
	limitFlags(cmd.Flags(), request.Limits, "ceiling on")
	return withJSON(cmd)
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
	rows := [][]string{{"NAME", "TENANCY", "WASM", "TIMEOUT", "MEMORY", "CPUS", "PROCESSES", "WORKSPACE"}}
	for _, t := range all {
		l := t.Limits.Or(api.DefaultCeilings())
		rows = append(rows, []string{
			t.Name, string(t.Tenancy), strconv.FormatBool(t.Wasm), l.Timeout().String(), fmt.Sprint(l.MemoryMB, " MiB"),
			fmt.Sprint(l.CPUs), fmt.Sprint(l.Processes), fmt.Sprint(l.WorkspaceMB, " MiB"),
		})
	}
	return rows
}
