package cli

import (
	"cmp"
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
		rotateKeyCommand(),
		leaf("revoke ID", "Revoke a key at once", calling(asAdmin, revokeKey)),
	)
}

func createKeyCommand() *cobra.Command {
	var request api.KeyRequest
	var expires string
	var allow []string
	var signer jwtFlags
	cmd := leaf("create [TENANT]", "Make a key, and print it this once", calling(asAdmin, func(cmd *cobra.Command, c *client.Client, args []string) (err error) {
		if request.ExpiresAt, err = moment("--expires", expires, hence); err != nil {
			return err
		}
		if request.JWT, err = signer.read(); err != nil {
			return err
		}
		request.Defaults.Network = network(allow)
		key, err := c.CreateKey(cmd.Context(), tenantOrDefault(args), request)
		if err != nil {
			return err
		}
		note(cmd, "made %s for the tenant %s; its secret can't be shown again", key.ID, key.Tenant)
		noteJWT(cmd, key)
		return show(cmd, key, [][]string{{key.Key}})
	}))
	flags := cmd.Flags()
	authorAndReachFlags(flags, &request.Author, &request.Reach)
	flags.StringSliceVar(&request.Scopes, "scope", nil, "network, private, packages, secret:NAME or override; repeat for more")
	flags.StringVar(&expires, "expires", "", "when it ends: a duration such as 720h, or a time such as 2031-01-31T00:00:00Z")
	flags.StringVar(&request.Defaults.Image, "image", "", "default image of its runs")
	reachFlags(flags, &allow, &request.Defaults.Secrets, &request.Defaults.Packages, "by default, ")
	limitFlags(flags, &request.Defaults.Limits, "default limit on")
	signer.add(flags, "LibreChat's default")
	return withJSON(cmd)
}

func rotateKeyCommand() *cobra.Command {
	var request api.RotateRequest
	var signer jwtFlags
	var expires string
	cmd := leaf("rotate ID", "Replace a key with one that has the same rights, and print it this once", calling(asAdmin, func(cmd *cobra.Command, c *client.Client, args []string) (err error) {
		if request.ExpiresAt, err = moment("--expires", expires, hence); err != nil {
			return err
		}
		if request.JWT, err = signer.read(); err != nil {
			return err
		}
		key, err := c.RotateKey(cmd.Context(), args[0], request)
		if err != nil {
			return err
		}
		old := "is revoked"
		if request.OverlapMS > 0 {
			old = "works for at most " + (*milliseconds)(&request.OverlapMS).String()
		}
		note(cmd, "made %s, whose secret can't be shown again; %s %s", key.ID, args[0], old)
		noteJWT(cmd, key)
		return show(cmd, key, [][]string{{key.Key}})
	}))
	cmd.Flags().Var((*milliseconds)(&request.OverlapMS), "overlap", "how long the old key still works, such as 1h; by default it is revoked at once")
	cmd.Flags().StringVar(&expires, "expires", "", "when the new key ends, as in key create; by default when the old one would have")
	signer.add(cmd.Flags(), "the old key's")
	return withJSON(cmd)
}

func listKeys(cmd *cobra.Command, c *client.Client, args []string) error {
	keys, err := c.Keys(cmd.Context(), tenantOrDefault(args))
	if err != nil {
		return err
	}
	rows := [][]string{{"ID", "AUTHOR", "REACH", "CREATED", "LAST USED", "EXPIRES", "REPLACED BY", "SCOPES"}}
	for _, key := range keys {
		rows = append(rows, []string{
			key.ID, string(key.Author), string(key.Reach), when(key.CreatedAt), when(key.LastUsedAt), when(key.ExpiresAt),
			cmp.Or(key.ReplacedBy, "-"), list(key.Scopes),
		})
	}
	return show(cmd, api.KeyList{Keys: keys}, rows)
}

func when(at time.Time) string {
	if at.IsZero() {
		return "never"
	}
	return at.Format(time.RFC3339)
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
