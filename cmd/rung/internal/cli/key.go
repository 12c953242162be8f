package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/rung/rung/api"
	"github.com/rung/rung/client"
	"github.com/rung/rung/tenants"
)

func keyCommand() *cobra.Command {
	return group("key", "Manage API keys",
		createKeyCommand(),
		withJSON(leaf("list [TENANT]", "List a tenant's keys, without their secrets", calling(asAdmin, listKeys))),
		leaf("revoke ID", "Revoke a key at once", calling(asAdmin, revokeKey)),
	)
}

func createKeyCommand() *cobra.Command {
	var request api.KeyRequest
	var expires string
	cmd := leaf("create [TENANT]", "Make a key, and print it this once", calling(asAdmin, func(cmd *cobra.Command, c *client.Client, args []string) (err error) {
		if request.ExpiresAt, err = expiry(expires); err != nil {
			return err
		}
		key, err := c.CreateKey(cmd.Context(), tenantOrDefault(args), request)
		if err != nil {
			return err
		}
		note(cmd, "made %s for the tenant %s; its secret can't be shown again", key.ID, key.Tenant)
		return show(cmd, key, [][]string{{key.Key}})
	}))
	flags := cmd.Flags()
	authorAndReachFlags(flags, &request.Author, &request.Reach)
	flags.StringSliceVar(&request.Scopes, "scope", nil, "network, private, packages, secret:NAME or override; repeat for more")
	flags.StringVar(&expires, "expires", "", "when it ends: a duration such as 720h, or a time such as 2031-01-31T00:00:00Z")
	flags.StringVar(&request.Defaults.Image, "image", "", "default image of its runs")
	limitFlags(flags, &request.Defaults.Limits, "default limit on")
	return withJSON(cmd)
}

func expiry(text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if d, err := time.ParseDuration(text); err == nil {
		return time.Now().Add(d), nil
	}
	at, err := time.Parse(time.RFC3339, text)
	if err != nil || at.IsZero() {
		return at, fmt.Errorf("--expires: %q is neither a duration such as 720h nor a time such as 2031-01-31T00:00:00Z", text)
	}
	return at, nil
}

func listKeys(cmd *cobra.Command, c *client.Client, args []string) error {
	keys, err := c.Keys(cmd.Context(), tenantOrDefault(args))
	if err != nil {
		return err
	}
	rows := [][]string{{"ID", "AUTHOR", "REACH", "CREATED", "EXPIRES", "SCOPES"}}
	for _, key := range keys {
		expires := "never"
		if !key.ExpiresAt.IsZero() {
			expires = key.ExpiresAt.Format(time.RFC3339)
		}
		rows = append(rows, []string{key.ID, string(key.Author), string(key.Reach), key.CreatedAt.Format(time.RFC3339), expires, list(key.Scopes)})
	}
	return show(cmd, api.KeyList{Keys: keys}, rows)
}

func revokeKey(cmd *cobra.Command, c *client.Client, args []string) error {
	err := c.RevokeKey(cmd.Context(), args[0])
	if err == nil {
		note(cmd, "revoked %s", args[0])
	}
	return err
}

func tenantOrDefault(args []string) string {
	if len(args) == 0 {
		return tenants.DefaultTenant
	}
	return args[0]
}
